"""What each rate of false alarms would cost, for a user who has to choose one."""

from collections.abc import Sequence

from selftaught.tasks.anomaly.fitting import thresholds_by_rate
from selftaught.tasks.answer import Answer, Decision
from selftaught.tasks.task import OperatingPoint
from selftaught.tasks.training_data import TrainingData

RATES = 0.01, 0.02, 0.05, 0.1, 0.2


def operating_points(
    data: TrainingData, unlabeled: Sequence[Answer], defects: Sequence[Answer]
) -> list[OperatingPoint]:
    """Return the usual rates and the project's own, each with what it would do to these answers."""

    def is_rejected(answer: Answer, threshold: float) -> bool:
        score = answer.oddness or 0
        is_known_defect = score <= 1 and answer.decision(0) == Decision.REJECT
        return is_known_defect or score > threshold

    rates = sorted({*RATES, data.params.false_alarms})
    return [
        OperatingPoint(
            rate,
            sum(is_rejected(answer, threshold) for answer in unlabeled),
            sum((answer.oddness or 0) <= threshold for answer in defects),
            len(defects),
        )
        for rate, threshold in zip(rates, thresholds_by_rate(data, rates), strict=True)
    ]

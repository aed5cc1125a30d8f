"""The anomaly detection task, which users know as inspection."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from math import ceil

from selftaught.core.blocks import LOCAL
from selftaught.core.errors import short_list
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.dataset.split import FEWEST_GROUPS
from selftaught.evaluation.summary import Figures, Summary, figure
from selftaught.features.store import FeatureStore
from selftaught.tasks.anomaly import rotation as turning
from selftaught.tasks.anomaly.bank_builder import BankBuilder
from selftaught.tasks.anomaly.evaluation import AnomalyEvaluation
from selftaught.tasks.anomaly.fitting import fit, normal_model_of
from selftaught.tasks.anomaly.normal_model import FAR
from selftaught.tasks.anomaly.operating_points import operating_points
from selftaught.tasks.anomaly.patch_scorer import fit_patch_scorer
from selftaught.tasks.anomaly.predictor import AnomalyDetector
from selftaught.tasks.anomaly.thresholds import groups_needed
from selftaught.tasks.answer import Answer
from selftaught.tasks.classification.single_label import SingleLabelTask, headline_metric
from selftaught.tasks.predictor import Predictor
from selftaught.tasks.task import LabelIssue, OperatingPoint, Predictions, needs
from selftaught.tasks.training_data import Effort, Fitted, TrainingData

SIDES = {  # each figure's test parts, and its meaning
    "missed": ("bad", "of bad parts pass as good"),
    "false_alarms": ("good", "of good parts are rejected"),
}


class AnomalyTask(SingleLabelTask):
    """Passing good parts and rejecting the rest, with a name for any known defect."""

    name = "anomaly"

    def prepared(self, store: FeatureStore, pool: Pool, params: Params) -> FeatureStore:
        """Which class is the normal one makes no difference here."""
        encoder, rows = store.encoder, pool.training_side
        images = store.images.pixels[rows]
        groups = pool.groups_of(rows)
        ignored = params.ignore_regions
        patch_scorer = fit_patch_scorer(encoder.local, images, groups, ignored, params.seed)
        if len(images) <= turning.MOST_IMAGES:  # into the cache, so that no label runs the backbone
            copies = (turning.rotated(x, angle) for x in images.read() for angle in turning.ANGLES)
            deque(LOCAL.map(encoder.local, copies), 0)
        return FeatureStore(replace(encoder, patch_scorer=patch_scorer), store.images)

    def missing_labels(self, train: LabeledSet, params: Params) -> str:
        if params.normal in train.classes.tolist():
            return ""
        return needs(f"labels of {params.normal}, the normal_class", train)

    def fit(self, data: TrainingData, effort: Effort) -> Fitted:
        return fit(data, effort)

    def evaluate(self, predictions: Predictions) -> AnomalyEvaluation:
        return AnomalyEvaluation(predictions)

    def promises(self, predictor: Predictor, params: Params) -> dict[str, float]:
        assert isinstance(predictor, AnomalyDetector)
        found = {"limit": predictor.limit, "false_alarms_promised": predictor.promised}
        if predictor.promised > params.false_alarms + 1e-9:
            needed = groups_needed(params.false_alarms)
            found |= {"n_good_parts": predictor.n_groups, "n_good_needed": needed}
        return found

    def summary(self, figures: Figures) -> Summary:
        name = headline_metric(figures)
        leading = {}
        lines = []
        unknown = []
        for key, (side, meaning) in SIDES.items():
            count, n_groups = (figures.get(f"n_test_{side}{end}", 0) for end in ("", "_groups"))
            if n_groups >= FEWEST_GROUPS:
                leading[key] = meaning
                lines.append(f"{figure(figures, key)} on {count:,} {side} test images")
            else:
                unknown.append(_not_known(figures, key, side, n_groups))
        remarks = _remarks(figures)
        if not unknown:
            lines.insert(0, figure(figures, "auroc"))
            if figures["n_classes"] > 2:
                remarks.append(f"Counting the defects' names too, it has {figure(figures, name)}.")
        return Summary(figures, name, " ".join(unknown), leading, lines, remarks, names_remedy=True)

    def purpose(self, predictor: Predictor) -> str:
        assert isinstance(predictor, AnomalyDetector)
        normal, odd = predictor.classes[[predictor.normal, predictor.odd]]
        names = [name for name in predictor.classes.tolist() if name not in (normal, odd)]
        known = f" It names these defects: {short_list(names, 30)}." if names else ""
        return (
            f"passes the part in it as “{normal}” or rejects it.{known} It rejects what is unlike "
            "the good parts that it has seen."
        )

    def label_issues(self, data: TrainingData, test: LabeledSet) -> list[LabelIssue]:
        """Good parts that score far above the rest come first: those that training sets aside as
        outliers, and the test set's, which would otherwise count as false alarms."""
        rows = [*data.train.rows.tolist(), *test.rows.tolist()]
        reason = "far odder than the other good parts"
        normal_model, outliers = normal_model_of(data, Effort.THOROUGH)
        tested = test.rows[test.classes[test.labels] == data.params.normal]
        scored = normal_model.score(BankBuilder(data.feature_data, 1.0), tested)
        outliers = outliers + [
            normal_model.outlier(row, each)
            for row, each in zip(tested.tolist(), scored, strict=True)
            if each.level > FAR
        ]
        worst = sorted(outliers, key=lambda each: -each.level)
        found = {rows.index(each.row): each.heat for each in worst}
        others = [
            issue for issue in super().label_issues(data, test) if issue.image_index not in found
        ]
        return [LabelIssue(index, (), reason, heat) for index, heat in found.items()] + others

    def operating_points(
        self, data: TrainingData, unlabeled: Sequence[Answer], labeled: Sequence[Answer]
    ) -> list[OperatingPoint]:
        is_defect = data.train.classes[data.train.labels] != data.params.normal
        return operating_points(data, unlabeled, list(compress(labeled, is_defect)))

    def first_view(self, train: LabeledSet) -> str:
        return "oddest"

    def advice(self, train: LabeledSet) -> tuple[str, str] | None:
        if len(train.classes) > 1:
            return None
        return "Good parts alone give a model. Label some defects to have them named.", "oddest"


def _not_known(figures: Figures, key: str, side: str, n_groups: float) -> str:
    subject, verb = ("Misses", "passed") if key == "missed" else ("False alarms", "were rejected")
    seen = f"no {side} part was tested"
    if n_groups:
        images = figures[f"n_test_{side}"]
        seen = f"{round(figures[key] * images):,} of only {images:,} {side} test images {verb}"
    return (
        f"{subject} are not known: {seen}. To learn them, label {FEWEST_GROUPS} or more different "
        f"{side} parts with the set test, in data/labels.csv."
    )


def _remarks(figures: Figures) -> list[str]:
    remarks = []
    if "n_good_needed" in figures:
        promised = figures["false_alarms_promised"]
        remarks.append(
            (
                f"False alarms can only be promised to stay below {ceil(100 * promised)}%. "
                if promised < 1
                else "No rate of false alarms can be promised. "
            )
            + f"The training set has {figures['n_good_parts']:,} different good parts of a "
            f"product, and the rate that was asked for needs {figures['n_good_needed']:,}. Images "
            "that look alike count as one part, unless data/groups.csv says otherwise."
        )
    if count := figures.get("n_kinds_never_caught"):
        remarks.append(
            f"{count:,} of the kinds of defect in the test set {'was' if count == 1 else 'were'} "
            "never caught. The table of classes, in plots/recall.csv, shows which."
        )
    return remarks


TASK = AnomalyTask()

"""What the metrics mean, in the words that a run, the page and `compare` use."""

from collections.abc import Mapping
from math import ceil
from textwrap import fill

from selftaught.evaluation.scores import ENOUGH_TEST_IMAGES
from selftaught.evaluation.tagging import HEADLINE

Metrics = Mapping[str, float]

SKEW = 0.15  # how far the largest class is above an even share, when accuracy starts to mislead
BASELINES = {
    "backbone": "the pretrained network alone",
    "untrained": "an untrained encoder",
    "raw_pixel": "raw pixels",
    "chance": "guessing",
}


def has_repeats(metrics: Metrics) -> bool:
    names = [
        name for name in ("accuracy", "balanced_accuracy", HEADLINE) if f"{name}_by_file" in metrics
    ]
    return any(abs(metrics[name] - metrics[f"{name}_by_file"]) > 1e-5 for name in names)


def leading(metrics: Metrics) -> str:
    """The name of the figure to go by."""
    if "majority_accuracy" not in metrics:  # several labels
        return HEADLINE if HEADLINE in metrics else "accuracy"
    is_skewed = metrics["majority_accuracy"] - 1 / metrics["n_test_classes"] > SKEW
    return "balanced_accuracy" if is_skewed else "accuracy"


def percent(share: float, metrics: Metrics) -> str:
    return f"{share:.{2 * (metrics.get('n_test_groups', 0) >= 10 * ENOUGH_TEST_IMAGES)}%}"


def figure(metrics: Metrics, name: str) -> str:
    share, low, high = (percent(metrics[name + end], metrics) for end in ("", "_low", "_high"))
    return f"{share} (95% interval {low} to {high})"


def tested(metrics: Metrics) -> str:
    images, groups = int(metrics["n_test"]), int(metrics["n_test_groups"])
    things = f" of {groups:,} different things" * (groups < 0.9 * images)
    return f"{images:,} test image{'s' * (images != 1)}{things}"


def remarks(metrics: Metrics) -> list[str]:
    name, lines = leading(metrics), []
    if name == HEADLINE and "precision" in metrics:
        found, right = (percent(metrics[key], metrics) for key in ("recall", "precision"))
        lines.append(
            f"For the average class, it finds {found} of the images (recall), and {right} of its "
            "finds are right (precision)."
        )
    if name == "balanced_accuracy":
        plain, trivial = (percent(metrics[k], metrics) for k in ("accuracy", "majority_accuracy"))
        lines.append(
            f"Balanced accuracy counts every class equally. Of all images {plain} are right, but "
            f"always answering the largest class would get {trivial}."
        )
    if has_repeats(metrics):
        by_file, new = (percent(metrics[key], metrics) for key in (f"{name}_by_file", name))
        lines.append(
            f"Many test images look like other shots of training images. Expect {by_file} on the "
            f"rest of this pile, and {new} on new things. Label more different things, and say "
            "which images show the same one, in data/groups.csv or by group_by."
        )
    return lines


def inspection_lines(metrics: Metrics) -> list[str]:
    texts = {
        "missed": f"missed {{}} of {metrics.get('n_test_bad', 0):,} bad test images",
        "false_alarms": f"false alarms {{}} on {metrics.get('n_test_good', 0):,} good ones",
        "auroc": "auroc {}",
    }
    lines = [text.format(figure(metrics, name)) for name, text in texts.items() if name in metrics]
    if "false_alarms_by_file" in metrics:
        lines.append(
            f"On other shots of the good training parts, {metrics['false_alarms_by_file']:.0%} "
            "are false alarms."
        )
    return lines


def shortfall(metrics: Metrics) -> str:
    """Empty if there are enough good parts for the rate of false alarms that was asked for."""
    if "n_good_needed" not in metrics:
        return ""
    return (
        "False alarms can only be promised to stay below "
        f"{ceil(100 * metrics['false_alarms_promised'])}%. "
        f"The training set has {metrics['n_good_parts']:,} different good parts, and the rate "
        "that was asked for "
        f"needs {metrics['n_good_needed']:,}. Images that look alike count as one part, unless "
        "groups are named."
    )


def _promise(metrics: Metrics) -> list[str]:
    return [fill(text, 100)] if (text := shortfall(metrics)) else []


def summary(metrics: Metrics) -> str:
    """The last lines of a run."""
    if not metrics["n_test"]:
        lines = ["There is no labeled test image, so the accuracy is unknown."]
        if "cv_accuracy" in metrics:
            shares = (percent(metrics[f"cv_{k}accuracy"], metrics) for k in ("", "balanced_"))
            lines.append(
                "Cross-validation on the training labels gives {}, or {} balanced.".format(*shares)
            )
        if f"cv_{HEADLINE}" in metrics:
            lines.append(
                "Left-out training images get a mean average precision of "
                f"{metrics[f'cv_{HEADLINE}']:.0%}."
            )
        return "\n".join(
            [*lines, *_promise(metrics), "The spot check in `selftaught label` adds test images."]
        )

    name = leading(metrics)
    beside = {text: f"{kind}_{name}" for kind, text in BASELINES.items()}
    shown = [
        f"  {percent(metrics[k], metrics):>6}  {text}" for text, k in beside.items() if k in metrics
    ]
    if f"cv_{name}" in metrics:
        shown.append(
            f"  {percent(metrics[f'cv_{name}'], metrics):>6}  this model, in cross-validation"
        )
    shown = shown if len(shown) > 1 else []
    lines = [f"For comparison{', by file' * has_repeats(metrics)}:"] * bool(shown) + shown
    lines += [fill(text, 100) for text in remarks(metrics)]
    lines += ["plots/look_alikes.png shows such pairs."] * has_repeats(metrics)
    lines += [*_promise(metrics), *inspection_lines(metrics)]
    lines.append(f"{name.replace('_', ' ')} {figure(metrics, name)} on {tested(metrics)}")
    if metrics["n_test_groups"] < ENOUGH_TEST_IMAGES:
        has_more = metrics["n_test_unlabeled"]
        step = (
            "Label more in the spot check of `selftaught label`" if has_more else "Add more images"
        )
        lines[-1] += f": too few to rely on.\n{step} to narrow the interval."
    return "\n".join(lines)

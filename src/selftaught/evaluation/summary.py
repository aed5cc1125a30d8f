"""What the figures mean, in the words that a run, the page, `compare` and the report use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import fill

from selftaught.dataset.split import FEWEST_GROUPS
from selftaught.evaluation.metrics import ENOUGH_TEST_IMAGES

Figures = Mapping[str, float]

BASELINES = {
    "backbone": "the pretrained network alone",
    "untrained": "an untrained encoder",
    "raw_pixel": "raw pixels",
    "chance": "guessing",
}


def percent(share: float, figures: Figures) -> str:
    """Format a share as a percentage, with decimals only if the test is large enough for them."""
    decimals = 2 if figures.get("n_test_groups", 0) >= 10 * ENOUGH_TEST_IMAGES else 0
    return f"{share:.{decimals}%}"


def figure(figures: Figures, name: str) -> str:
    """Return one figure in words, with its interval."""
    share, low, high = (percent(figures[name + end], figures) for end in ("", "_low", "_high"))
    kind = "estimated " if has_repeats(figures) else ""
    return f"{kind}{spoken(name)} {share} (95% interval {low} to {high})"


def spoken(name: str) -> str:
    """Return a figure's name as words."""
    return "IoU" if name == "iou" else name.replace("_", " ")


def tested(figures: Figures) -> str:
    """Return the size of the test set in words."""
    images, groups = int(figures["n_test"]), int(figures["n_test_groups"])
    text = f"{images:,} test {'image' if images == 1 else 'images'}"
    if groups < 0.9 * images:
        text += f" of {groups:,} different {'thing' if groups == 1 else 'things'}"
    return text


def has_repeats(figures: Figures) -> bool:
    """Return True if there is leakage, so that the figures are estimates for new objects."""
    return bool(figures.get("repeats"))


def why_unknown(figures: Figures, name: str) -> str:
    """Return why the test cannot tell this figure, or nothing if it can."""
    untested = figures.get("n_untested_classes", 0)
    if not figures["n_test"]:
        cause = "there is no labeled test image"
    elif figures["n_test_groups"] < FEWEST_GROUPS:
        cause = f"it needs {FEWEST_GROUPS} different things to test on, and has {tested(figures)}"
    elif 2 * untested > figures["n_classes"]:
        cause = f"{untested:,} of the {figures['n_classes']:,} classes have no test image"
    else:
        return ""
    return f"The {spoken(name)} is not known: {cause}."


@dataclass(frozen=True)
class Summary:
    """A task's figures, with what is to be said about them."""

    figures: Figures
    name: str  # the figure that baselines and cross-validation are held to
    unknown: str = ""  # what the test cannot tell. It comes before any figure
    leading: dict[str, str] = field(default_factory=dict)  # the figures to go by, and their meaning
    lines: list[str] = field(default_factory=list)  # those, as the last lines of a run
    remarks: list[str] = field(default_factory=list)
    trivial: str = ""  # what a model that has learned nothing would get
    lower_is_better: bool = False  # whether a lower value of `name` is the better one
    names_remedy: bool = False  # whether `unknown` says how to learn what it lacks

    @property
    def headline(self) -> dict[str, float]:
        """The figures for metrics/: few enough for DVC's tables to fit a terminal."""
        # Where the measure is an error, `accuracy` is the share of exact answers, and says little.
        first = () if self.lower_is_better else ("accuracy", "auroc")
        names = *first, self.name, *self.leading, f"cv_{self.name}", "n_test"
        return {name: self.figures[name] for name in names if name in self.figures}

    @property
    def cautions(self) -> list[str]:
        """The remarks, any repeated shots, and any baseline above the model's interval."""
        figures, name = self.figures, self.name
        found = list(self.remarks)
        if has_repeats(figures):
            own = [f"{spoken(n)} {percent(figures[f'{n}_by_file'], figures)}" for n in self.leading]
            found.append(
                "Many test images look like other shots of training images, so the figures are "
                "estimates for new things. "
                + (f"On the rest of this pile, expect {', '.join(own)}. " if own else "")
                + "Label more different things, and say which images show the same one, in "
                "data/groups.csv or by group_by."
            )
        for text, share in self._baselines.items():
            by_file = figures[f"{name}_by_file"]
            if share - by_file > figures[f"{name}_high"] - figures[name]:
                found.append(
                    f"A simpler model does better: {text}, with {percent(share, figures)} "
                    f"{spoken(name)} against {percent(by_file, figures)}."
                )
        return found

    def shows(self, class_row: Mapping[str, object]) -> bool:
        """Return True if a class's figures may stand beside it without contradicting it."""
        return not self.unknown or int(str(class_row.get("images", 0))) >= FEWEST_GROUPS

    def text(self) -> str:
        """Return the last lines of a run."""
        figures = self.figures
        beside = dict(self._baselines)
        lines = []
        validated = figures.get(f"cv_{self.name}")
        if validated is not None and (
            not figures["n_test"] or (self.lower_is_better and self.unknown)
        ):
            rough = ", which is only rough" if self.lower_is_better else ""
            lines.append(
                f"Cross-validation on the training labels estimates {validated:.0%} "
                f"{spoken(self.name)}{rough}."
            )
        elif beside:
            if validated is not None:
                beside["this model, in cross-validation"] = validated
            by_file = " by file" if has_repeats(figures) else ""
            lines.append(f"For comparison, the {spoken(self.name)}{by_file} of:")
            lines += [f"  {percent(share, figures):>6}  {text}" for text, share in beside.items()]
        lines += [fill(text, 100) for text in self.cautions]
        if has_repeats(figures):
            lines.append("plots/look_alikes.png shows such pairs.")
        if self.unknown:
            lines.append(fill(self.unknown, 100))
        lines += self.lines
        has_more = figures.get("n_test_unlabeled")
        step = "Label more in the spot check of `selftaught label`" if has_more else "Add images"
        if self.unknown and not self.lines:
            if not self.names_remedy:
                lines.append(f"{step} to learn it.")
        elif figures["n_test_groups"] < ENOUGH_TEST_IMAGES:
            lines[-1] += f": too few to rely on.\n{step} to narrow the interval."
        return "\n".join(lines)

    @property
    def _baselines(self) -> dict[str, float]:
        """Each baseline's figure, by its description. Empty if the model's own is not known."""
        if self.unknown:
            return {}
        names = {text: f"{kind}_{self.name}" for kind, text in BASELINES.items()}
        return {text: self.figures[key] for text, key in names.items() if key in self.figures}

"""What the figures mean, in the words that a run, the page, `compare` and the report use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import fill

from selftaught.evaluation.metrics import ENOUGH_TEST_IMAGES

Figures = Mapping[str, float]

FEWEST_THINGS = 10  # that a figure must come from, to be the one that people go by
BASELINES = {
    "backbone": "the pretrained network alone",
    "untrained": "an untrained encoder",
    "raw_pixel": "raw pixels",
    "chance": "guessing",
}


def percent(share: float, figures: Figures) -> str:
    return f"{share:.{2 * (figures.get('n_test_groups', 0) >= 10 * ENOUGH_TEST_IMAGES)}%}"


def figure(figures: Figures, name: str) -> str:
    share, low, high = (percent(figures[name + end], figures) for end in ("", "_low", "_high"))
    kind = "estimated " if has_repeats(figures) else ""
    return f"{kind}{spoken(name)} {share} (95% interval {low} to {high})"


def spoken(name: str) -> str:
    return name.replace("_", " ")


def tested(figures: Figures) -> str:
    images, groups = int(figures["n_test"]), int(figures["n_test_groups"])
    things = f" of {groups:,} different thing{'s' * (groups != 1)}" * (groups < 0.9 * images)
    return f"{images:,} test image{'s' * (images != 1)}{things}"


def has_repeats(figures: Figures) -> bool:
    """Whether the figures are estimates for new objects, since the test images repeat old ones."""
    return bool(figures.get("repeats"))


def why_unknown(figures: Figures, name: str) -> str:
    """Why the test cannot tell this figure, if it cannot."""
    if not figures["n_test"]:
        cause = "there is no labeled test image"
    elif figures["n_test_groups"] < FEWEST_THINGS:
        cause = f"it needs {FEWEST_THINGS} different things to test on, and has {tested(figures)}"
    elif 2 * (untested := figures["n_untested_classes"]) > figures["n_classes"]:
        cause = f"{untested:,} of the {figures['n_classes']:,} classes have no test image"
    else:
        return ""
    return f"The {spoken(name)} is not known: {cause}."


@dataclass(frozen=True)
class Summary:
    figures: Figures
    name: str  # the figure that baselines and cross-validation are held to
    unknown: str = ""  # what the test cannot tell. It comes before any figure
    leading: dict[str, str] = field(default_factory=dict)  # the figures to go by, and their meaning
    lines: list[str] = field(default_factory=list)  # those, as the last lines of a run
    remarks: list[str] = field(default_factory=list)
    trivial: str = ""  # what a model that has learned nothing would get
    is_error: bool = False  # whether a lower value of `name` is the better one

    @property
    def headline(self) -> dict[str, float]:
        """For metrics/: few enough for DVC's tables to fit a terminal."""
        names = "accuracy", "auroc", self.name, *self.leading, f"cv_{self.name}", "n_test"
        return {name: self.figures[name] for name in names if name in self.figures}

    @property
    def cautions(self) -> list[str]:
        """The remarks, any repeated shots, and any baseline above the model's interval."""
        figures, name, found = self.figures, self.name, list(self.remarks)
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
        """Whether a class's figures may stand beside this verdict, without contradicting it."""
        return not self.unknown or int(str(class_row.get("images", 0))) >= FEWEST_THINGS

    def text(self) -> str:
        """The last lines of a run."""
        figures, beside, lines = self.figures, dict(self._baselines), []
        validated = figures.get(f"cv_{self.name}")
        if validated is not None and not figures["n_test"]:
            lines.append(
                f"Cross-validation on the training labels estimates {validated:.0%} "
                f"{spoken(self.name)}."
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
            lines.append(f"{step} to learn it.")
        elif figures["n_test_groups"] < ENOUGH_TEST_IMAGES:
            lines[-1] += f": too few to rely on.\n{step} to narrow the interval."
        return "\n".join(lines)

    @property
    def _baselines(self) -> dict[str, float]:
        """None, where the test cannot tell the model's own figure."""
        if self.unknown:
            return {}
        names = {text: f"{kind}_{self.name}" for kind, text in BASELINES.items()}
        return {text: self.figures[key] for text, key in names.items() if key in self.figures}

"""What the figures mean, in the words that a run, the page, `compare` and the report use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import fill

from selftaught.evaluation.scores import ENOUGH_TEST_IMAGES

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
    return f"{spoken(name)} {share} (95% interval {low} to {high})"


def spoken(name: str) -> str:
    return name.replace("_", " ")


def tested(figures: Figures) -> str:
    images, groups = int(figures["n_test"]), int(figures["n_test_groups"])
    things = f" of {groups:,} different thing{'s' * (groups != 1)}" * (groups < 0.9 * images)
    return f"{images:,} test image{'s' * (images != 1)}{things}"


def has_repeats(figures: Figures, name: str) -> bool:
    return name in figures and abs(figures[name] - figures[f"{name}_by_file"]) > 1e-5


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


def repeats_remark(figures: Figures, name: str) -> list[str]:
    if not has_repeats(figures, name):
        return []
    by_file, new = (percent(figures[key], figures) for key in (f"{name}_by_file", name))
    return [
        f"Many test images look like other shots of training images. Expect {by_file} on the "
        f"rest of this pile, and {new} on new things. Label more different things, and say "
        "which images show the same one, in data/groups.csv or by group_by."
    ]


@dataclass(frozen=True)
class Verdict:
    figures: Figures
    name: str  # the figure that baselines and cross-validation are held to
    unknown: str = ""  # what the test cannot tell. It comes before any figure
    leading: dict[str, str] = field(default_factory=dict)  # the figures to go by, and their meaning
    lines: list[str] = field(default_factory=list)  # those, as the last lines of a run
    remarks: list[str] = field(default_factory=list)
    trivial: str = ""  # what a model that has learned nothing would get

    @property
    def headline(self) -> dict[str, float]:
        """For metrics/: few enough for DVC's tables to fit a terminal."""
        names = "accuracy", "auroc", self.name, *self.leading, f"cv_{self.name}", "n_test"
        return {name: self.figures[name] for name in names if name in self.figures}

    @property
    def cautions(self) -> list[str]:
        """The remarks, and any baseline that does better."""
        own = self.figures.get(f"{self.name}_by_file", 1) if self.leading else 1
        return self.remarks + [
            f"A simpler model does better: {text}, with {percent(share, self.figures)} "
            f"{spoken(self.name)} against {percent(own, self.figures)}."
            for text, share in self._baselines.items()
            if share > own + 0.01
        ]

    def summary(self) -> str:
        """The last lines of a run."""
        figures, beside, lines = self.figures, dict(self._baselines), []
        if f"cv_{self.name}" in figures:
            beside["this model, in cross-validation"] = figures[f"cv_{self.name}"]
        if beside and not figures["n_test"]:
            (share,) = beside.values()
            lines = [
                f"Cross-validation on the training labels gives {share:.0%} {spoken(self.name)}."
            ]
        elif len(beside) > 1 and not self.unknown:
            lines = [f"For comparison{', by file' * has_repeats(figures, self.name)}:"]
            lines += [f"  {percent(share, figures):>6}  {text}" for text, share in beside.items()]
        lines += [fill(text, 100) for text in self.cautions]
        lines += ["plots/look_alikes.png shows such pairs."] * has_repeats(figures, self.name)
        lines += [fill(self.unknown, 100)] * bool(self.unknown) + self.lines
        has_more = figures.get("n_test_unlabeled")
        step = "Label more in the spot check of `selftaught label`" if has_more else "Add images"
        if self.unknown and not self.lines:
            lines.append(f"{step} to learn it.")
        elif figures["n_test_groups"] < ENOUGH_TEST_IMAGES:
            lines[-1] += f": too few to rely on.\n{step} to narrow the interval."
        return "\n".join(lines)

    @property
    def _baselines(self) -> dict[str, float]:
        names = {text: f"{kind}_{self.name}" for kind, text in BASELINES.items()}
        return {text: self.figures[key] for text, key in names.items() if key in self.figures}

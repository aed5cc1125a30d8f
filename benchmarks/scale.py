"""Time and memory as the unlabeled images grow a hundredfold. Needs 5 GB of disk."""

from benchmarks.measure import stage_usage, table, usage
from tests.support.drawn import save_shifted, unlabeled_digits
from tests.support.project import Project

TIMES = (1, 10, 100)


def shown(used):
    return f"{used.seconds:.1f} s, {used.own_mb:.0f} MB"


def column(project, images):
    cells = {f"`{name}`": shown(used) for name, used in stage_usage(project).items()}
    cells["`predict` on them all"] = shown(usage(project, "selftaught", "predict", images))
    metrics = project.metrics()
    return cells | {
        "L-BFGS iterations": metrics["iterations"],
        "Accuracy": f"{metrics['accuracy']:.2%}",
    }


def main(scratch):
    digits, images = unlabeled_digits(), scratch / "shifted.npy"
    project, columns = Project.create(scratch / "scale", unlabeled_source=str(images)), {}
    for times in TIMES:
        save_shifted(images, digits, times)
        columns[f"{times * len(digits):,} images"] = column(project, images)
    cells = list(columns.values())
    table(("", *columns), ([name, *(each[name] for each in cells)] for name in cells[0]))

    project.run("selftaught", "preset", "few-labels")
    usages = stage_usage(project.set(unlabeled_source=str(images)))
    table(("`few-labels` on the most", ""), ((name, shown(used)) for name, used in usages.items()))

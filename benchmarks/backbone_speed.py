"""The backbone against PyTorch's: its tokens, its speed, and whole runs on the largest set."""

import numpy as np

from benchmarks import peer
from benchmarks.measure import best_times, table, usage
from selftaught.core import paths
from selftaught.core.arrays import unit_length
from selftaught.core.blocks import LOCAL
from selftaught.features.backbone.dinov2 import quantized
from selftaught.features.backbone.network import Backbone
from selftaught.features.backbone.weights import DEFAULT, load_weights
from tests.support.project import Project

SAMPLE = 96


def against_pytorch(files):
    """Also the peer's seconds an image, with reading them."""
    images, theirs, weights = list(map(peer.opened, files)), peer.network(), load_weights(DEFAULT)
    batches = [files[start : start + peer.BATCH] for start in range(0, len(files), peer.BATCH)]
    networks = {"float32": Backbone(weights), "int8": Backbone(quantized(weights))}
    work = {"PyTorch": lambda: [theirs(list(map(peer.opened, batch))) for batch in batches]}
    work["Ours, int8"] = lambda: list(LOCAL.map(networks["int8"].tokens, map(peer.opened, files)))
    times = best_times(*work.values(), repeats=2)
    rates = ([name, f"{len(files) / time:.1f}"] for name, time in zip(work, times, strict=True))
    table(("On two cores", "Images a second"), rates)

    expected = unit_length(theirs(images[:16]).reshape(-1, len(weights["norm_b"])))
    rows = []
    for name, network in networks.items():
        tokens = np.vstack([network.exact_tokens(image)[:, 1] for image in images[:16]])
        ours = unit_length(tokens * weights["norm_gain"] + weights["norm_b"])
        cosines = np.vecdot(ours, expected)
        rows.append((name, f"{cosines.mean():.6f}", f"{cosines.min():.6f}"))
    table(("Cosine to Transformers' tokens", "Mean", "Lowest"), rows)
    return times[0] / len(files)


def main(scratch, sets):
    folder = max(sorted(sets.iterdir()), key=lambda f: sum(p.stat().st_size for p in f.rglob("*")))
    files = sorted(folder.glob("*/*/*"))
    peers = against_pytorch(files[:: len(files) // SAMPLE][:SAMPLE]) * len(files)

    project = Project.create(scratch / "project", "--source", folder)
    cold = usage(project, "dvc", "repro")
    (project / paths.LABELS).write_text(f"file,label\n{files[-1]},\n")
    commands = {
        "After a label change": ("dvc", "repro"),
        "`dvc exp run -S beta=5`": ("dvc", "exp", "run", "-S", "beta=5"),
    }
    used = {"A cold `dvc repro`": cold} | {n: usage(project, *c) for n, c in commands.items()}
    (scratch / "one").mkdir()
    one = "selftaught", "predict", files[0], "--model", project / paths.MODEL
    used["`predict` on one image, with no cache"] = usage(Project(scratch / "one"), *one)
    print(f"\n{folder.name}, {len(files):,} images: {peers:.0f} s for the peer's features.")
    table(
        ("", "Seconds", "Of the peer's", "Of a cold run", "MB"),
        (
            (
                name,
                f"{u.seconds:.1f}",
                f"{u.seconds / peers:.2f}",
                f"{u.seconds / cold.seconds:.2f}",
                f"{u.resident_mb:.0f}",
            )
            for name, u in used.items()
        ),
    )

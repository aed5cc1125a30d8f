"""Beside AnomalyDINO's recipe (Damm et al., 2025) in PyTorch: DINOv2-S with the shorter side at
448 pixels, every token of the good images, the nearest by cosine, and the mean of the top 1%."""

import numpy as np
from PIL import Image

from benchmarks import peer
from benchmarks.inspection import from_good_parts, is_bad, oddness, some_tested
from benchmarks.measure import table, timed
from benchmarks.tabled_sets import tabled_sets
from selftaught.core import paths
from selftaught.core.arrays import unit_length
from selftaught.evaluation.statistics import auroc
from selftaught.inference.model import Model, load_model, save_model
from selftaught.io.images.view import View

SIDE, GOOD, TIMED = 448, 200, 8
QUICK_GOOD, QUICK_TESTED = 25, 50  # the second for good and for bad test images


class Peer:
    def __init__(self, good_files):
        import torch

        self.network, self.torch = peer.network(), torch
        self.bank = torch.cat(list(map(self.tokens, good_files)))

    def tokens(self, file):
        picture = Image.open(file).convert("RGB")
        size = [round(SIDE * side / min(picture.size)) // 14 * 14 for side in picture.size]
        found = self.network([np.asarray(picture.resize(size, Image.Resampling.BICUBIC))])
        return self.torch.from_numpy(unit_length(found[0, 1:]))

    def oddness(self, files):
        def one(file):
            own = self.tokens(file)
            nearest = self.torch.stack([(own @ part.T).amax(1) for part in self.bank.split(8192)])
            return float((1 - nearest.amax(0)).topk(max(1, len(own) // 100)).values.mean())

        return np.array(list(map(one, files)))


def row(run, scratch, quick):
    count = QUICK_GOOD if quick else GOOD
    if quick:
        run.test = some_tested(run, QUICK_TESTED, QUICK_TESTED)
    predictor, answers = from_good_parts(run, count)
    model = Model(View.from_arrays(run.project.arrays(paths.VIEW)), run.store.encoder, predictor)
    save_model(scratch / "model.npz", model)
    ours, files = load_model(scratch / "model.npz"), run.files(run.test)
    good = run.drawn(np.flatnonzero(~is_bad(run, run.train)), count, 0)
    theirs = Peer(run.files(run.train.subset(good)))
    scores = oddness(answers), theirs.oddness(files)
    shown = " / ".join(f"{100 * auroc(each, is_bad(run, run.test)):.1f}" for each in scores)

    # Its speed depends only on the size of its bank. Ours is full by then.
    theirs.bank, some = theirs.bank.repeat(GOOD // count, 1), files[:: len(files) // TIMED][:TIMED]
    ours.details(run.files(run.train)[:1])  # builds the network, as the peer's is by now
    its_rate = TIMED / timed(theirs.oddness, some)[0]
    our_rate = TIMED / timed(ours.details, some)[0]
    return run.name, shown, f"{its_rate:.2f}", f"{our_rate:.2f}", f"{our_rate / its_rate:.1f}"


def main(scratch, parts, kept, quick):
    header = "", "AUROC, ours / the peer's", "Its images a second", "Ours", "Ratio"
    table(
        header, (row(run, scratch, quick) for run in tabled_sets(parts, kept, "--normal", "good"))
    )

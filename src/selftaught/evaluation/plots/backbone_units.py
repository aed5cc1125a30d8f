"""What the units have learned from a backbone's tokens, which are no pictures themselves."""

from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Bytes, Floats, Integers
from selftaught.evaluation.plots.figures import figure, shortened, show_mosaic
from selftaught.features.autoencoder_inputs import AutoencoderInputs
from selftaught.features.store import FeatureStore
from selftaught.features.token_source import TokenSource
from selftaught.method.autoencoder import decode, encode
from selftaught.method.autoencoder_weights import Weights

UNITS, PIECES = 12, 10
AROUND = 2  # patches shown on each side of the one that excites a unit


def plot_units(
    path: Path,
    source: TokenSource,
    store: FeatureStore,
    rows: Integers,
    weights: Floats | None,
    classes: Array,
) -> None:
    """For the units that speak most for each class, the pieces of images that excite them most.
    Without a classifier's `weights`, for those that vary most."""
    W, b = store.encoder.W, store.encoder.b
    pooled = slice(source.gist, source.gist + len(b) * (1 + store.encoder.pool_grid**2))
    features = store.of(rows)[:, : pooled.stop]
    # What a typical rise of each feature does to each class's score.
    says, classes = features[:, pooled].std(axis=0), classes[: 1 if weights is None else None]
    says = says[None] if weights is None else weights[: len(classes), pooled] * says
    says -= says.mean(axis=0) * (len(classes) > 1)
    ranked = np.argsort(-says.reshape(len(classes), -1, len(b)).sum(axis=1), axis=1, kind="stable")
    chosen: dict[int, int] = {}  # each unit's class
    for turn, unit in enumerate(ranked.T.ravel().tolist()):
        if len(chosen) < UNITS:
            chosen.setdefault(unit, turn % len(classes))
    units = sorted(chosen, key=chosen.__getitem__)

    def piece(row: int, unit: int) -> Bytes:
        image, backbone = store.images.pixels.array[row], source.backbone
        tokens = backbone.tokens(image)
        place = int(source.activations(tokens, W[[unit]], b[[unit]]).argmax())
        seen = backbone.resized(image)
        return seen[tokens.box(place, seen.shape, AROUND)].copy()  # a view would keep all of it

    best = np.argsort(-source.named(features, len(b))["peaks"][:, units], axis=0, kind="stable")[
        :PIECES
    ].T
    pieces = [
        piece(rows[i], unit) for unit, places in zip(units, best, strict=True) for i in places
    ]
    with figure(path, 0.75 * best.shape[1], 0.75 * len(units)) as axes:
        show_mosaic(axes, np.array(pieces), best.shape[1])
        names = [f"unit {unit}, for {shortened(classes[chosen[unit]], 20)}" for unit in units]
        names = [f"unit {unit}" for unit in units] if weights is None else names
        axes.set_yticks(np.arange(len(units)) + 0.5, names)
        kind = "varied" if weights is None else "useful"
        axes.set_title(f"The most {kind} units, and the pieces that excite them most")


def plot_token_reconstruction(path: Path, weights: Weights, inputs: AutoencoderInputs) -> None:
    X = inputs.rows.sample(1, seed=0).read()
    X_hat = decode(weights, encode(weights, X), linear=True)
    with figure(path, 8, 2) as axes:
        axes.plot(X[0, -100:], label="input")
        axes.plot(X_hat[0, -100:], label="reconstruction")
        axes.set(title="Some of the values of one patch's token", xlabel="dimension")
        axes.legend(loc="lower right", ncols=2)

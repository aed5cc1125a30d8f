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

UNITS, CROPS = 12, 10
AROUND = 2  # patches shown on each side of the one that excites a unit


def plot_units(
    path: Path,
    source: TokenSource,
    store: FeatureStore,
    rows: Integers,
    weights: Floats | None,
    classes: Array,
) -> None:
    """Draw, for the units that count most for each class, the crops that excite them most. Without
    a classifier's `weights`, take the units that vary most."""
    W, b = store.encoder.W, store.encoder.b
    pooled = slice(
        source.class_token_width,
        source.class_token_width + len(b) * (1 + store.encoder.pool_grid**2),
    )
    features = store.of(rows)[:, : pooled.stop]
    # What a typical rise of each feature does to each class's score.
    effects = features[:, pooled].std(axis=0)[None]
    if weights is None:
        classes = classes[:1]
    else:
        effects = weights[: len(classes), pooled] * effects
    if len(classes) > 1:
        effects -= effects.mean(axis=0)
    by_unit = effects.reshape(len(classes), -1, len(b)).sum(axis=1)
    ranked = np.argsort(-by_unit, axis=1, kind="stable")
    chosen: dict[int, int] = {}  # each unit's class
    for turn, unit in enumerate(ranked.T.ravel().tolist()):
        if len(chosen) < UNITS:
            chosen.setdefault(unit, turn % len(classes))
    units = sorted(chosen, key=chosen.__getitem__)

    def crop(row: int, unit: int) -> Bytes:
        image, backbone = store.images.pixels.array[row], source.backbone
        tokens = backbone.tokens(image)
        patch = int(source.activations(tokens, W[[unit]], b[[unit]]).argmax())
        seen = backbone.resized(image)
        return seen[tokens.box(patch, seen.shape, AROUND)].copy()  # a view would keep all of it

    peaks = source.named(features, len(b))["peaks"][:, units]
    best = np.argsort(-peaks, axis=0, kind="stable")[:CROPS].T  # (units, images)
    crops = [
        crop(rows[i], unit) for unit, indices in zip(units, best, strict=True) for i in indices
    ]
    with figure(path, 0.75 * best.shape[1], 0.75 * len(units)) as axes:
        show_mosaic(axes, np.array(crops), best.shape[1])
        if weights is None:
            names = [f"unit {unit}" for unit in units]
        else:
            names = [f"unit {unit}, for {shortened(classes[chosen[unit]], 20)}" for unit in units]
        axes.set_yticks(np.arange(len(units)) + 0.5, names)
        kind = "varied" if weights is None else "useful"
        axes.set_title(f"The most {kind} units, and the pieces that excite them most")


def plot_token_reconstruction(path: Path, weights: Weights, inputs: AutoencoderInputs) -> None:
    """Draw some values of one token beside their reconstruction."""
    X = inputs.rows.sample(1, seed=0).read()
    X_hat = decode(weights, encode(weights, X), linear=True)
    with figure(path, 8, 2) as axes:
        axes.plot(X[0, -100:], label="input")
        axes.plot(X_hat[0, -100:], label="reconstruction")
        axes.set(title="Some of the values of one patch's token", xlabel="dimension")
        axes.legend(loc="lower right", ncols=2)

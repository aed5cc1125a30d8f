"""Presets: named settings, and the recipes that they share with `init`'s choices."""

from typing import Any, NamedTuple

from selftaught.core import paths
from selftaught.core.errors import UserError, short_list
from selftaught.core.params import Params

Values = dict[str, Any]  # parameters by name, not checked yet

PATCH_FEATURES: Values = {
    "patch_size": 5,
    "preprocessing": "zca",
    "hidden_size": 100,
    "rho": 0.035,
    "beta": 5,
    "warmup_steps": 500,
    "landmarks": 1000,
    "softmax_weight_decay": 3e-6,
    "softmax_max_iter": 40,
}
FEW_LABELS: Values = PATCH_FEATURES | {
    "labeled_classes": None,
    "unlabeled_classes": None,
    "split_method": "provided",
    "labels_per_class": 10,
    "deskew": True,
    "spread_labels": True,
}
RIDGE: Values = {"classifier": "ridge", "softmax_weight_decay": 3e-4}
TOKEN_FEATURES: Values = RIDGE | {
    "patch_size": None,
    "preprocessing": "none",
    "hidden_size": 512,
    "rho": 0.005,
    "beta": 10,
    "warmup_steps": 300,
    "max_iter": 0,
    "deskew": False,
    "pool_grid": 1,
    "landmarks": 0,
    "invariance": False,
}


class Preset(NamedTuple):
    """A line on what a preset is for, and the parameters in which it differs from the defaults."""

    summary: str
    values: Values


PRESETS = {
    "default": Preset("the UFLDL exercise: learn on digits 5-9, classify 0-4", {}),
    "textbook": Preset(
        "the same, by the tutorial's 400 iterations of L-BFGS alone",
        {"warmup_steps": 0, "tolerance": 0},
    ),
    "edges": Preset(
        "learn edge filters on ten photographs, classify digits 0-4",
        {
            "unlabeled_source": paths.PHOTOS,
            "patch_size": 8,
            "patch_count": 10_000,
            "preprocessing": "zca",
            "whitening_epsilon": 1,
            "hidden_size": 25,
            "rho": 0.035,
            "beta": 10,
            "weight_decay": 0.01,
            "warmup_steps": 500,
            "softmax_weight_decay": 3e-6,
        },
    ),
    "patches": Preset("the exercise with patch features", PATCH_FEATURES | {"deskew": True}),
    "few-labels": Preset(
        "all ten digits from 10 labels a class, by patch features and label spreading", FEW_LABELS
    ),
    "handwriting": Preset(
        "few-labels, and blind to small shifts, turns and stretches",
        FEW_LABELS | {"invariance": True},
    ),
}


def preset_values(name: str) -> Values:
    """Return every parameter's value under a preset."""
    if name not in PRESETS:
        raise UserError(f"There is no preset {name!r}. Choose from {short_list(PRESETS)}.")
    return Params().model_dump() | PRESETS[name].values

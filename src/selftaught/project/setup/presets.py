"""`selftaught preset`: named settings, and writing them into params.yaml."""

from typing import NamedTuple

from selftaught.core import paths
from selftaught.core.errors import UserError, short_list
from selftaught.core.params import DATA_KEYS, Params, checked_params, read_yaml
from selftaught.core.storage import save_text
from selftaught.project.setup.params_file import Values, rewritten, shown
from selftaught.project.workspace import require_project

SHIPPED_SOURCES = (paths.MNIST, paths.FASHION)
FITTED_KEYS = ("deskew", "pool_grid")  # they depend on what the images show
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


def preset(name: str | None) -> None:
    if name is not None:
        require_project()
        return apply_preset(name)
    for name, (summary, _) in PRESETS.items():
        print(f"{name:<13}{summary}")


def preset_values(name: str) -> Values:
    """Every parameter's value."""
    if name not in PRESETS:
        raise UserError(f"There is no preset {name!r}. Choose from {short_list(PRESETS)}.")
    return Params().model_dump() | PRESETS[name].values


def apply_preset(name: str) -> None:
    values = preset_values(name)
    old = read_yaml(paths.PARAMS)
    source = str(old.get("source") or paths.MNIST)
    if not any(paths.is_same(source, shipped) for shipped in SHIPPED_SOURCES):
        kept = [*DATA_KEYS, *FITTED_KEYS]
        kept += ["patch_size"] if old.get("patch_size") and values["patch_size"] else []
        print(f"Keeping the settings that suit the data, since source is {source}.")
        if old.get("backbone"):
            kept = list(values)
            print("The presets are recipes for pixels. To use one, first set backbone to null.")
        values |= {key: old.get(key, getattr(Params(), key)) for key in kept}
    checked_params(values, f"preset {name}")

    values = old | values
    changes = [
        f"{key}: {shown(old, key)} -> {shown(values, key)}"
        for key in values
        if key not in old or old[key] != values[key]
    ]
    if changes:
        save_text(paths.PARAMS, rewritten(paths.PARAMS, values))
    print("\n".join(changes) or "Nothing to change.")

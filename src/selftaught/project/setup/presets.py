"""`selftaught preset`: listing the presets, and writing one into params.yaml."""

from pathlib import Path

from selftaught.core import paths
from selftaught.core.params import DATA_KEYS, Params, checked_params, read_yaml
from selftaught.core.storage import save_text
from selftaught.pipeline.presets import PRESETS, preset_values
from selftaught.project.setup import template
from selftaught.project.setup.params_file import rewritten, shown
from selftaught.project.workspace import require_project

SHIPPED_SOURCES = (paths.MNIST, paths.FASHION)
FITTED_KEYS = ("deskew", "pool_grid")  # they depend on what the images show


def preset(name: str | None) -> None:
    """Apply a preset to the project, or list them all if none is named."""
    if name is not None:
        require_project()
        return apply_preset(name)
    for name, (summary, _) in PRESETS.items():
        print(f"{name:<13}{summary}")


def apply_preset(name: str) -> None:
    """Write a preset into params.yaml, and print what changed. The user's own images keep the
    settings that suit them."""
    values = preset_values(name)
    old = read_yaml(paths.PARAMS)
    source = str(old.get("source") or paths.MNIST)
    if not any(paths.is_same(source, shipped) for shipped in SHIPPED_SOURCES):
        kept = [*DATA_KEYS, *FITTED_KEYS]
        if old.get("patch_size") and values["patch_size"]:
            kept.append("patch_size")
        print(f"Keeping the settings that suit the data, since source is {source}.")
        if old.get("backbone"):
            kept = list(values)
            print("The presets are recipes for pixels. To use one, first set backbone to null.")
        values |= {key: old.get(key, getattr(Params(), key)) for key in kept}
    params = checked_params(values, f"preset {name}")
    if missing := template.missing_sources(params):
        template.write_files(Path(), missing)
        print("Added the images that it reads to data/sources. Commit them with params.yaml.")

    values = old | values
    changes = [
        f"{key}: {shown(old, key)} -> {shown(values, key)}"
        for key in values
        if key not in old or old[key] != values[key]
    ]
    if changes:
        save_text(paths.PARAMS, rewritten(paths.PARAMS, values))
    print("\n".join(changes) or "Nothing to change.")

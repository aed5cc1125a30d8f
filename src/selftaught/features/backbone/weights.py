"""Finding a backbone's files, on disk or on the Hugging Face hub, and reading them."""

import json
import os
import re
import sys
from pathlib import Path

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError
from selftaught.core.hashing import file_sha256
from selftaught.features.backbone import dinov2

DEFAULT = "facebook/dinov2-small"
# A commit on the hub, so that a new upload changes nothing here, and the SHA-256 of its weights.
PINNED = {
    DEFAULT: (
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    )
}
CONFIG, TENSORS = "config.json", "model.safetensors"
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def load_weights(name: str) -> dict[str, Array]:
    """Return the weights of a backbone, by its folder or its name on the hub, as `dinov2.converted`
    gives them."""
    import ml_dtypes  # noqa: F401  # teaches NumPy bfloat16
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    config_file, tensors_file = weight_files(name)
    try:
        config = json.loads(config_file.read_bytes())
        if config["model_type"] != "dinov2":
            raise ValueError(f"its model_type is {config['model_type']}")
        return dinov2.converted(config, load_file(tensors_file))
    except (ValueError, KeyError, TypeError, IndexError, SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:100]
        raise UserError(
            f"backbone: {name} is damaged or no DINOv2 model ({cause}). Delete "
            f"{config_file.parent} and download it again, or use {DEFAULT}."
        ) from None


def weight_files(name: str) -> tuple[Path, Path]:
    """Return a backbone's configuration and tensors, which are downloaded if need be."""
    # A queued experiment has only what Git tracks, so it looks in the real workspace.
    folder = Path(os.environ.get("DVC_ROOT", ""), os.path.expanduser(name))
    if HUB_NAME.fullmatch(name) and not folder.is_dir():
        return _from_hub(name, CONFIG), _verified(name, _from_hub(name, TENSORS))
    if missing := [file for file in (CONFIG, TENSORS) if not (folder / file).is_file()]:
        raise UserError(
            f"backbone: there is no {folder / missing[0]}. Give a folder with {CONFIG} and "
            f"{TENSORS}, a name such as {DEFAULT}, or null."
        )
    return folder / CONFIG, folder / TENSORS


def _from_hub(name: str, file: str) -> Path:
    """Return a file from the hub's usual cache, and download it only if it is not there."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_SYMLINKS_WARNING", "1")  # on Windows it copies instead
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    revision = PINNED[name][0] if name in PINNED else None
    try:
        cached = try_to_load_from_cache(name, file, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        if not constants.HF_HUB_OFFLINE:
            print(f"Downloading {file} of {name}, once.", file=sys.stderr)
            return Path(hf_hub_download(name, file, revision=revision))
    except Exception as error:  # the client passes on the errors of several libraries
        cause = " ".join(str(error.__cause__ or error).split())[:300]
        raise UserError(
            f"backbone: {name} could not be downloaded ({cause}). Check the name and the network "
            f"and run again, or set backbone to a folder with its {CONFIG} and {TENSORS}."
        ) from None
    raise UserError(
        f"backbone: {name} is not on this machine yet, and HF_HUB_OFFLINE forbids the download. "
        f"Unset it for one run, or set backbone to a folder with its {CONFIG} and {TENSORS}."
    )


def _verified(name: str, path: Path) -> Path:
    """Check the checksum of pinned weights. The hub's cache is shared with the user's other
    programs, so nothing there is deleted."""
    if name not in PINNED:
        return path
    found, expected = file_sha256(path), PINNED[name][1]
    if found != expected:
        raise UserError(
            f"backbone: {path.resolve()} has the wrong checksum for {name}: {found[:12]}…, not "
            f"{expected[:12]}…. Delete that file, check any proxy or mirror, and run again."
        )
    return path

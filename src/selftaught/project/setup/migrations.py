"""What a project from an older release needs. Defaults are for new users, and need not suit it."""

import os
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr, suppress
from io import StringIO
from pathlib import Path

import numpy as np
from packaging.version import Version

from selftaught.core import paths
from selftaught.core.blocks import LOCAL
from selftaught.core.errors import UserError
from selftaught.core.hashing import bytes_digest
from selftaught.core.params import Params, checked_params, unused_keys
from selftaught.core.progress import with_progress
from selftaught.core.storage import load_arrays
from selftaught.dataset.sources import read_sources
from selftaught.io.images.download import needs_download
from selftaught.io.images.folders import walk
from selftaught.io.images.former_ids import former_ids, save_former_ids
from selftaught.io.images.listing import listing_of
from selftaught.io.images.picture_files import coded_id
from selftaught.project.git import Repository
from selftaught.project.setup import privacy


def _last_class_folders(params: Params) -> list[str] | None:
    """The classes of the last run or, without one, those that it would have found."""
    if not Path(params.source).is_dir() or needs_download(Path(params.source)):
        return None
    with suppress(UserError), redirect_stderr(StringIO()):
        # With a list, even an empty one, no new folder can make the layout ambiguous.
        classes: list[str] | None = [] if paths.CATALOG.exists() else None
        listing = listing_of(read_sources(params.model_copy(update={"class_folders": classes})))
        if not listing.counts[listing.origins == 0].any():  # arrays have no folders
            last = load_arrays(paths.CATALOG) if paths.CATALOG.exists() else vars(listing)
            return list(last["classes"].tolist())
    return None


def _unlisted_folders(params: Params) -> list[str]:
    """They were unlabeled, and stay so."""
    if params.class_folders:
        with suppress(UserError), redirect_stderr(StringIO()):
            return list(read_sources(params)[0].unlisted)
    return []


def _absolute(path: str | None) -> str | None:
    """Queued experiments find nothing by a relative path, unless Git or DVC has it."""
    if not path or not os.path.exists(path) or Path(path).as_posix() in privacy.SHIPPED:
        return path
    is_tracked = any(Path(name).is_relative_to(path) for name in Repository.required().tracked())
    return path if is_tracked else os.path.abspath(path)


REMOVED_KEYS = ("keep_file_order",)
# By release: what a project from before it gets for a key. Other new keys get their defaults.
NEEDED: dict[str, dict[str, Callable[[Params], object]]] = {
    "0.3.0": {"class_folders": _last_class_folders},
    "0.4.0": {
        "unlabeled_folders": _unlisted_folders,
        "source": lambda old: _absolute(old.source),
        "unlabeled_source": lambda old: _absolute(old.unlabeled_source),
        "backbone": lambda old: _absolute(old.backbone),
    },
}
RETIRED_IGNORES = (
    "/data/*",  # it hid data/*.dvc from DVC
    "# Stage outputs, downloads and checkpoints. DVC versions the outputs.",
)


def settings_for(version: str, values: Mapping[str, object]) -> dict[str, object]:
    """Return today's values of params.yaml, for a project of that version."""
    new = {key: value for key, value in values.items() if key not in REMOVED_KEYS}
    new |= {key: value for key, value in Params() if key not in new}
    new |= {key: getattr(Params(), key) for key in unused_keys(new)}  # they did nothing
    for release, needed in NEEDED.items():
        if Version(version) < Version(release):
            old = checked_params(new, str(paths.PARAMS))
            new |= {key: value_for(old) for key, value_for in needed.items()}
    return new


def keep_picture_ids(params: Params) -> None:
    """Record the ids that lossy pictures had before 0.5.0, so that the test set stays as it is."""
    places = Path(params.source), Path(params.unlabeled_source)
    if absent := [path for path in places if not path.exists()]:
        raise UserError(
            f"{absent[0]}: is not here, and the upgrade must see the pictures to keep their test "
            f"set. Set their place in {paths.PARAMS}, or run `dvc pull`. Then upgrade."
        )
    folders = [path for path in places if path.is_dir()]
    files = [os.path.join(folder, *parts) for folder in folders for parts in walk(folder)]
    found = filter(None, with_progress("pictures", LOCAL.map(_ids_of, files), len(files), each=1))
    # If the last run knew a picture by its coded content, the file has gained metadata since.
    known = set(np.load(paths.IDS).tolist()) if paths.IDS.exists() else set()
    if ids := {id: former for id, former in found if id != former and id not in known}:
        save_former_ids(ids | dict(former_ids()))


def _ids_of(path: str) -> tuple[int, int] | None:
    """A lossy picture's id and its former one. None for any other file."""
    if id := coded_id(path):
        return id, bytes_digest(Path(path).read_bytes())
    return None


def ignores_for(shipped: str) -> str:
    """Return today's .gitignore. The user's own lines come last, where they win."""
    path, known = Path(".gitignore"), {*shipped.splitlines(), *RETIRED_IGNORES}
    old = path.read_text("utf-8").splitlines() if path.exists() else []
    # DVC would lose sight of what the user has added to it in folders of their own.
    records = (name for name in Repository.required().tracked() if name.endswith(".dvc"))
    own = sorted({f"!/{name.split('/')[0]}/" for name in records if "/" in name} - {*old})
    old = [*own, *old]
    return shipped + "".join(f"{line}\n" for line in old if line not in known)


def attributes_for(shipped: str) -> str:
    """Return today's .gitattributes. The user's own lines come last, where they win."""
    path = Path(".gitattributes")
    old = path.read_text("utf-8").splitlines() if path.exists() else []
    return shipped + "".join(f"{line}\n" for line in old if line not in shipped.splitlines())

"""What the features and the model were made from, to tell whether they are still the project's."""

import os
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.file_state import content_stamps
from selftaught.core.params import read_yaml
from selftaught.io.images.folders import walk

LATER_STAGES = "train_softmax", "evaluate"  # they come after the features are made


class Version(NamedTuple):
    """A snapshot of the images, groups, parameters and features. It changes when they do.

    The labels are no part of it: a session reads them afresh for every answer."""

    images: str  # a hash of their names and stamps
    groups: object
    feature_params: object  # those that the features depend on
    all_params: object
    features: object

    @classmethod
    def now(cls, images: str = "") -> "Version":
        """Return the project's version. Only `images` is slow to find, so the last may be given."""
        try:
            params = _yaml(paths.PARAMS)
            feature_params: dict[str, object] = {}
            for name, stage in _yaml(paths.PIPELINE)["stages"].items():
                if name not in LATER_STAGES:
                    feature_params |= {key: params.get(key) for key in stage.get("params", ())}
            if not images:
                sources = params["source"], params["unlabeled_source"]
                files = [_stamped_files(paths.located(source)) for source in sources]
                images = sha256(repr(files).encode()).hexdigest()
            groups = paths.GROUPS.read_bytes()  # an experiment rewrites it as it was
        except (UserError, OSError, LookupError, TypeError, AttributeError):
            # A run of the pipeline has the better message.
            return cls("", None, None, content_stamps(paths.PARAMS, paths.PIPELINE), None)
        return cls(images, groups, feature_params, params, cls.of_features())

    def has_features_of(self, other: "Version | None") -> bool:
        """Return whether the two differ at most in parameters that the features do not use."""
        return other is not None and self._replace(all_params=other.all_params) == other

    @staticmethod
    def of_features() -> object:
        """Return the stamps of the files that hold the learned features."""
        return content_stamps(*paths.LEARNED)


def is_trained() -> bool:
    """Return whether dvc.lock has the last stages run on today's parameters, and on what the
    earlier stages last wrote. `dvc status` would take seconds, and lock the user out."""
    if not all(content_stamps(paths.DVC_LOCK, paths.MODEL, paths.FIGURES)):
        return False
    params = _yaml(paths.PARAMS)
    stages = _yaml(paths.DVC_LOCK).get("stages", {})
    written: dict[str, str] = {}
    for stage in stages.values():
        written |= {out["path"]: out["md5"] for out in stage.get("outs", ())}

    def is_up_to_date(stage: dict[str, Any]) -> bool:
        if not stage["params"][str(paths.PARAMS)].items() <= params.items():
            return False
        return all(written.get(dep["path"], dep["md5"]) == dep["md5"] for dep in stage["deps"])

    return all(name in stages and is_up_to_date(stages[name]) for name in LATER_STAGES)


def _stamped_files(source: str) -> object:
    below = walk(Path(source), leave_out=Path()) if os.path.isdir(source) else [()]
    names = tuple(os.path.join(source, *parts) for parts in below)
    return names, content_stamps(*names)


def _yaml(path: Path) -> dict[Any, Any]:
    return _parsed(path, path.read_bytes())


@lru_cache(6)
def _parsed(path: Path, content: bytes) -> dict[Any, Any]:
    """Parse a file once for each `content`, which is only the cache's key."""
    return read_yaml(path)

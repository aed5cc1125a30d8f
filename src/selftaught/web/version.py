"""What the page's pile and model were made from, to tell whether they are still the project's."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import read_yaml
from selftaught.io.images.folders import walk

RECORD = Path("dvc.lock")
LATER_STAGES = "train_softmax", "evaluate"  # than those which make the features


class Version(NamedTuple):
    """The labels are no part of it: a session reads them afresh for every answer."""

    images: int
    groups: object
    earlier: object  # the settings that the features depend on
    later: object  # all the settings
    features: object

    @classmethod
    def now(cls, images: int | None = None) -> "Version":
        """Only the `images` take long to look at, so the last look at them may be given."""
        try:
            settings, stages = _yaml(paths.PARAMS), _yaml(paths.PIPELINE)["stages"]
            early = (stages[name].get("params", ()) for name in stages if name not in LATER_STAGES)
            earlier = {key: settings.get(key) for keys in early for key in keys}
            if not images:
                images = hash(tuple(_files(settings[k]) for k in ("source", "unlabeled_source")))
            groups = paths.GROUPS.read_bytes()  # an experiment rewrites it as it was
        except (UserError, OSError, LookupError, TypeError):  # the run has the better message
            return cls(0, None, None, stamps(paths.PARAMS, paths.PIPELINE), None)
        return cls(images, groups, earlier, settings, cls.of_features())

    def has_features_of(self, other: "Version | None") -> bool:
        return other is not None and self._replace(later=other.later) == other

    @staticmethod
    def of_features() -> object:
        return stamps(*paths.LEARNED)


def is_trained() -> bool:
    """Whether DVC's record has the last stages run on today's settings, and on what the earlier
    stages last wrote. `dvc status` would take seconds, and lock the user out."""
    if not all(stamps(RECORD, paths.MODEL, paths.FIGURES)):
        return False
    settings, stages = _yaml(paths.PARAMS), _yaml(RECORD).get("stages", {})
    made = {out["path"]: out["md5"] for stage in stages.values() for out in stage.get("outs", ())}
    return all(
        name in stages
        and stages[name]["params"][str(paths.PARAMS)].items() <= settings.items()
        and all(made.get(dep["path"], dep["md5"]) == dep["md5"] for dep in stages[name]["deps"])
        for name in LATER_STAGES
    )


def stamps(*files: str | Path) -> tuple[tuple[int, int] | None, ...]:
    return tuple(map(_stamp, files))


def _stamp(file: str | Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := os.stat(file)).st_size, status.st_mtime_ns
    return None


def _files(source: str) -> object:
    below = walk(Path(source), leave_out=Path()) if os.path.isdir(source) else [()]
    names = tuple(os.path.join(source, *parts) for parts in below)
    return names, stamps(*names)


def _yaml(path: Path) -> dict[Any, Any]:
    return _parsed(path, path.read_bytes())


@lru_cache(6)
def _parsed(path: Path, content: bytes) -> dict[Any, Any]:
    return read_yaml(path)

"""From the parameters to the files that they name."""

from pathlib import Path

from selftaught.project import paths
from selftaught.project.params import Params
from selftaught.readers.download import locate
from selftaught.readers.source import Source, open_source


def open_sources(params: Params, downloads: Path) -> list[Source]:
    """The source and, if there is one, the unlabeled source. One may lie within the other."""
    source, other = (locate(Path(p), downloads) for p in (params.source, params.unlabeled_source))
    sources = [open_source(source, with_labels=True, leave_out=other, exclude=params.patterns)]
    if paths.is_same(params.unlabeled_source, paths.NO_SOURCE):
        return sources
    return [
        *sources,
        open_source(other, with_labels=False, leave_out=source, exclude=params.patterns),
    ]

"""What `fetch_mnist` keeps beside the images and their labels."""

from collections.abc import Sequence

from selftaught.core import paths
from selftaught.core.errors import itemised, warn
from selftaught.core.storage import save_arrays, save_blocks, save_text
from selftaught.dataset.collector import Collector
from selftaught.io.images.source import Source
from selftaught.project.dvc_inputs import keep_watching


def record_fetch(collector: Collector, sources: Sequence[Source]) -> None:
    """Store the images' ids and view, and list the files that were skipped."""
    save_blocks(paths.IDS, [collector.ids])
    save_arrays(paths.VIEW, collector.view.arrays())
    skipped = collector.skipped
    others = [f"{path}: holds no image." for source in sources for path in source.left_out]
    heading = f"Skipped {len(skipped):,} unreadable unlabeled files"
    save_text(paths.SKIPPED, "\n".join([heading, *skipped, *others, ""]))
    if skipped:
        warn(itemised(f"{heading}, listed in {paths.SKIPPED}:", skipped))
    keep_watching()

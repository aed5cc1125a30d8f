"""From the catalog and the label table to the sides."""

from collections.abc import Sequence

from selftaught.labels.memory import Memory
from selftaught.labels.resolve import Resolver
from selftaught.labels.split import Rules, Split
from selftaught.labels.table import Row
from selftaught.project.params import Params


def split_images(resolver: Resolver, rows: Sequence[Row], memory: Memory, params: Params) -> Split:
    rules = Rules(
        params.labeled_classes,
        params.unlabeled_classes,
        params.split_method,
        params.test_fraction,
        params.labels_per_class,
        params.keep_file_order,
        params.seed,
    )
    return Split(resolver.catalog, resolver.ids, resolver(rows, memory), rules)

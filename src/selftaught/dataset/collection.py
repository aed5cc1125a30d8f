"""A stored data set's catalog and ids, which turn a table's rows into labels."""

from functools import cached_property

from selftaught.core.arrays import Array
from selftaught.dataset.catalog import Catalog
from selftaught.labels.resolve import Resolver


class Collection:
    def __init__(self, catalog: Catalog, row_ids: Array) -> None:
        self.catalog, self.row_ids = catalog, row_ids
        self.ids = row_ids[catalog.rows]  # of the entries

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(self.catalog, self.ids)

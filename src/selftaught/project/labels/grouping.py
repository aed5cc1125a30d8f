"""Writing the pile's look-alikes into data/groups.csv, once the user has agreed to that."""

import numpy as np

from selftaught.active_learning.state import LabellingState
from selftaught.core import paths
from selftaught.core.arrays import duplicate_indices
from selftaught.core.blocks import Rows
from selftaught.core.storage import save_text
from selftaught.dataset.groups import group_names, group_table
from selftaught.features.near_duplicates import merged_groups
from selftaught.io.annotations.label_rows import id_text
from selftaught.io.csv_table import Cells, read_text

ASKED = 3000  # images at a time


def name_look_alikes(state: LabellingState) -> None:
    """An image that has a group keeps it, and its look-alikes join that one."""
    pile, split, entries = state.pile, state.split, state.pile.entry_of
    rows = np.arange(len(entries))
    blocks = (
        pile.feature_data.near_duplicates(block.read(), rows) for block in Rows(rows).blocks(ASKED)
    )
    alikes = dict(enumerate(found for block in blocks for found in block))
    named = group_names(pile.catalog, split.grouped, pile.params.group_by)
    added: list[Cells] = []
    for members in duplicate_indices(merged_groups(split.groups[entries], alikes)):
        own = entries[members].tolist()
        files = pile.resolver.names.shortest(own)
        name = next(
            (named[e].removeprefix("group ") for e in own if e in named), f"like {files[0]}"
        )
        added += [
            {"file": file, "group": name, "id": id_text(int(split.ids[entry]))}
            for entry, file in zip(own, files, strict=True)
            if entry not in named
        ]
    table = group_table(paths.GROUPS, read_text(paths.GROUPS))
    save_text(paths.GROUPS, table.edited({}, added))

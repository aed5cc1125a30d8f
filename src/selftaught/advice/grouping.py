"""Writing the pile's look-alikes into data/groups.csv, once the user has agreed to that."""

import numpy as np

from selftaught.advice.state import State
from selftaught.compute.blocks import Rows
from selftaught.config import paths
from selftaught.core.arrays import sharing
from selftaught.core.storage import save_text
from selftaught.features.things import clustered
from selftaught.labels.groups import group_names, group_table
from selftaught.labels.rows import id_text
from selftaught.labels.table import Cells, read_text

ASKED = 3000  # images at a time


def name_look_alikes(state: State) -> None:
    """An image that has a group keeps it, and its look-alikes join that one."""
    pile, split, entries = state.pile, state.split, state.pile.entry_of
    rows = np.arange(len(entries))
    blocks = (pile.material.look_alikes(block.read(), rows) for block in Rows(rows).blocks(ASKED))
    alikes = dict(enumerate(found for block in blocks for found in block))
    named = group_names(pile.catalog, split.grouped, pile.params.group_by)
    added: list[Cells] = []
    for members in sharing(clustered(split.groups[entries], alikes)):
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

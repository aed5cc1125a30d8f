"""Writing the pile's near-duplicates into data/groups.csv, once the user has agreed to that."""

import secrets

import numpy as np

from selftaught.active_learning.state import LabellingState
from selftaught.core.arrays import duplicate_indices
from selftaught.core.blocks import Rows
from selftaught.dataset.groups import group_names
from selftaught.features.near_duplicates import merged_groups
from selftaught.io.annotations.label_rows import id_text
from selftaught.project.labels.log import Change, Outcome, Value
from selftaught.project.labels.sheets import GROUPS
from selftaught.project.labels.store import LabelStore

ASKED = 3000  # images at a time


def group_near_duplicates(state: LabellingState, store: LabelStore) -> None:
    """Give near-duplicates a common group. An image that has one keeps it, and the others join."""
    pile, split, entries = state.pile, state.split, state.pile.entry_of
    rows = np.arange(len(entries))
    blocks = (
        pile.feature_data.near_duplicates(block.read(), rows) for block in Rows(rows).blocks(ASKED)
    )
    alikes = dict(enumerate(found for block in blocks for found in block))
    named = group_names(pile.catalog, split.grouped, pile.params.group_by)
    added: dict[str, Value] = {}
    for members in duplicate_indices(merged_groups(split.groups[entries], alikes)):
        own = entries[members].tolist()
        files = pile.resolver.names.shortest(own)
        name = next(
            (named[e].removeprefix("group ") for e in own if e in named), f"like {files[0]}"
        )
        added |= {
            id_text(int(split.ids[entry])): {"file": file, "group": name}
            for entry, file in zip(own, files, strict=True)
            if entry not in named
        }

    def decide() -> Outcome:
        new = (key for key in added if key not in store.values(GROUPS))
        return Outcome([Change(GROUPS, key, None, added[key]) for key in new], [])

    store.apply(secrets.token_hex(), decide)

"""Noticing segmentation masks, which would be trained and tested on as if they were images."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from selftaught.core.errors import warn
from selftaught.readers.folders import Parts

WORD = r"(?:masks?|seg|segm|segmentations?|gt|ground[-_ ]?truths?|labels?|annotations?|trimaps?)"
AFTER, BEFORE = re.compile(rf"(.+?)([-_. ]{WORD})([-_]?\d+)?"), re.compile(rf"({WORD}[-_. ])(.+)")
FOLDER = re.compile(rf"(?:.*[-_ ])?{WORD}|segmentation\w+")


def warn_of_masks(root: Path, pictures: Sequence[Parts]) -> None:
    """A mask is named after its image, with another word, folder or extension."""
    names = [(parts[:-1], *os.path.splitext(parts[-1].lower())) for parts in pictures]
    homes, counts = defaultdict(set), Counter(folders for folders, _, _ in names)
    for folders, stem, suffix in names:
        homes[stem].add((folders, suffix))
    marked = {
        folders: next((f for f in folders if FOLDER.fullmatch(f.lower())), "") for folders in counts
    }

    patterns: Counter[str] = Counter()
    for folders, stem, suffix in names:
        if (match := AFTER.fullmatch(stem)) and match[1] in homes:
            patterns[f"*{match[2]}{'*' * bool(match[3])}{suffix}"] += 1
        elif (match := BEFORE.fullmatch(stem)) and match[2] in homes:
            patterns[f"{match[1]}*{suffix}"] += 1
        elif marked[folders] and any(not marked[other] for other, _ in homes[stem]):
            patterns[f"{marked[folders]}/"] += 1
        elif suffix == ".png" and {(folders, ".jpg"), (folders, ".jpeg")} & homes[stem]:
            patterns["*.png"] += 1
    for pattern, count in patterns.most_common(3):
        if count >= max(2, len(pictures) // 20):
            warn(
                f"{root}: {count:,} pictures are named like masks of the others. If they are, "
                f"leave them out with exclude: ['{pattern}'] in params.yaml."
            )

"""`selftaught sort`."""

import sys
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from selftaught.answers import Answer, Answers
from selftaught.cli import versions
from selftaught.cli.workspace import open_label_file
from selftaught.collection.catalog import NO_LABEL
from selftaught.core.errors import UserError, warn
from selftaught.core.progress import reported
from selftaught.core.storage import write_csv
from selftaught.labeling.shelves import UNFAMILIAR, UNSURE, Shelves, folder_name
from selftaught.labels.table import read_text
from selftaught.model import open_model
from selftaught.project import paths
from selftaught.project.params import load_params
from selftaught.readers.source import open_source
from selftaught.readers.stack import Picture


def sort(
    images: Sequence[Path],
    into: Path,
    model: Path,
    min_confidence: float,
    link: bool,
    dry_run: bool,
) -> None:
    if not 0 <= min_confidence <= 1:
        raise UserError(f"--min-confidence: is {min_confidence:g}. Give a share from 0 to 1.")
    loaded, (labels, exclude) = open_model(model, paths.existing_cache()), _from_project()
    pictures, shelves = _pictures(images, into, exclude), Shelves(into)

    def folder(answer: Answer) -> str:
        if answer.id in labels:
            return folder_name(labels[answer.id])
        if answer.is_unfamiliar:
            return UNFAMILIAR
        return UNSURE if answer.confidence < min_confidence else folder_name(answer.label)

    added, kept = Counter[str](), Counter[bool]()  # kept: by whether it is where it would go now
    write_csv(sys.stdout, [("file", "destination")] * dry_run)
    answers = Answers(loaded, pictures, details=True)
    for answer in chain.from_iterable(reported("sorting", answers, len(pictures))):
        original, name = Path(answer.name), folder(answer)
        if copy := shelves.claim_copy(original):
            kept[copy.parent.name == name] += 1
            continue
        place = shelves.free_place(name, original.name)
        if dry_run:
            write_csv(sys.stdout, [(answer.name, str(place))])
        else:
            shelves.put(original, place, as_link=link)
        added[name] += 1

    lines = [f"{'Would add' if dry_run else 'Added'} {added.total():,} images to {into}"]
    lines += [f"  {count:>7,}  {name}" for name, count in sorted(added.items())]
    lines += [f"{kept.total():,} were there already."] * bool(kept)
    lines += [f"{kept[False]:,} of them lie in another folder than they would get now."] * bool(
        kept[False]
    )
    print("\n".join(lines), file=sys.stderr if dry_run else sys.stdout)
    answers.require_all("were not sorted")


def _from_project() -> tuple[dict[int | None, str], list[str]]:
    """Its labels by image id, and its `exclude` patterns."""
    if not versions.project_version():
        return {}, []
    if versions.difference() or not paths.IDS.exists():
        warn("The project's labels are not used until it is up to date: every image gets a guess.")
        return {}, []
    file = open_label_file()
    labels = file.resolver(file.parsed(read_text(file.path))[1], file.memory)
    entries = np.flatnonzero(labels.labels != NO_LABEL)
    ids, names = file.resolver.ids[entries], labels.classes[labels.labels[entries]]
    return dict(zip(ids.tolist(), names.tolist(), strict=True)), load_params().patterns


def _pictures(given: Sequence[Path], into: Path, exclude: Sequence[str]) -> list[Picture]:
    pictures: dict[Path, Picture] = {}
    if into.exists() and not into.is_dir():
        raise UserError(f"--into: {into} is a file. Give a folder.")
    for path in given:
        if path.resolve().is_relative_to(into.resolve()):
            raise UserError(
                f"--into: {into} holds {path}, so it counts as sorted. Choose another folder."
            )
        for entry in open_source(path, with_labels=False, leave_out=into, exclude=exclude).entries:
            if not isinstance(entry, Picture):
                raise UserError(
                    f"{entry.array.name}: is no picture file. Use `selftaught predict`."
                )
            pictures.setdefault(Path(entry.path).absolute(), entry)
    return list(pictures.values())

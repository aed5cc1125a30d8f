"""An edited picture keeps its rows. Another picture under the same name does not."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from selftaught.core.errors import UserError
from selftaught.dataset.catalog import Collection
from selftaught.dataset.label_id_updates import after_a_run, as_told
from selftaught.dataset.label_ids import LabelIds, load_label_ids, save_label_ids
from selftaught.io.annotations.label_rows import LabelRow
from selftaught.io.images.perceptual_hash import perceptual_hash
from tests.helpers import collect

EDITS = {
    "saved again": lambda image: image,
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "grey": lambda image: image.convert("L"),
}
RESHAPINGS = {
    "halved": lambda image: image.reduce(2),
    "turned": lambda image: image.rotate(90, expand=True),
    "mirrored": ImageOps.mirror,
    "cropped": lambda image: image.crop((8, 3, 150, 114)),
}


def photo(seed):
    coarse = np.random.default_rng(seed).integers(40, 200, size=(9, 12, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((160, 120), Image.Resampling.BICUBIC)


class Pile:
    def __init__(self, root, has_ids):
        self.root, self.file, self.memory = root, root / "0.jpg", root.with_name("ids.csv")
        root.mkdir()
        for number in range(6):
            photo(number).save(root / f"{number}.jpg", quality=95)
        id = int(self.resolver().ids[0]) if has_ids else None
        self.label, self.group = (
            LabelRow(2, "0.jpg", name, id=id) for name in ("cat", "group a\xa0b")
        )
        self.mark = LabelRow(2, "0.jpg", "cat", id=id, box=(1, 1, 0, 0))
        self.rows = [self.label, self.group, self.mark]
        assert self.run() == self.rows

    def resolver(self):
        collector = collect(self.root, size=16)[1]
        return Collection(collector.catalog(), collector.ids).resolver

    def run(self):
        """The rows that are used. Nothing but the memory's file lasts from run to run."""
        resolver, memory = self.resolver(), load_label_ids(self.memory)
        matched, _ = resolver.match(self.rows, memory, "table")
        save_label_ids(self.memory, after_a_run(memory, resolver, self.rows, matched))
        return [row for row, _ in matched]

    def tell(self, is_edit, files=()):
        memory, count = as_told(
            load_label_ids(self.memory), self.resolver(), self.rows, files, is_edit
        )
        save_label_ids(self.memory, memory)
        assert count == 1

    def edit(self, change):
        change(Image.open(self.file)).save(self.file, quality=70)


@pytest.fixture(params=[False, True], ids=["typed", "with ids"])
def pile(tmp_path, request):
    return Pile(tmp_path / "pile", request.param)


def test_edits_keep_every_row_until_another_picture_takes_the_name(pile):
    for change in EDITS.values():
        pile.edit(change)
        assert pile.run() == pile.rows
    edited = pile.file.read_bytes()
    for seed in (50, 51):
        photo(seed).save(pile.file)
        assert pile.run() == pile.run() == []
    (pile.root / "found again.jpg").write_bytes(edited)
    assert pile.run() == pile.rows


@pytest.mark.parametrize("name", RESHAPINGS)
def test_a_reshaped_picture_keeps_its_label_and_its_marks_are_asked_about(pile, name):
    pile.edit(RESHAPINGS[name])
    assert len(pile.resolver().match(pile.rows[:2], load_label_ids(pile.memory), "table")[0]) == 2
    with pytest.raises(UserError, match="correct this mark first"):
        pile.run()
    pile.tell(is_edit=True)
    assert pile.run() == pile.run() == pile.rows


@pytest.mark.parametrize("is_edit", [False, True])
def test_among_pictures_that_all_look_alike_the_user_is_asked(pile, is_edit):
    for number in range(6):
        Image.blend(photo(0), photo(20 + number), 0.02).save(pile.root / f"{number}.jpg")
    with pytest.raises(UserError, match="labels replaced"):
        pile.run()
    pile.tell(is_edit)
    assert pile.run() == pile.run() == pile.rows * is_edit


def test_the_user_can_overrule_a_replacement(pile):
    photo(50).save(pile.file)
    assert pile.run() == []
    pile.tell(is_edit=True, files=["0.jpg"])
    assert pile.run() == pile.run() == pile.rows


def test_the_user_can_overrule_an_edit(pile):
    pile.edit(EDITS["brightened"])
    assert pile.run() == pile.rows
    pile.tell(is_edit=False, files=["0.jpg"])
    assert pile.run() == pile.run() == []


def test_a_new_pictures_label_brings_no_old_mark_back(pile):
    photo(50).save(pile.file)
    pile.rows.append(new := LabelRow(3, "0.jpg", "cat", id=int(pile.resolver().ids[0])))
    assert pile.run() == [new]
    pile.edit(EDITS["brightened"])
    assert pile.run() == pile.run() == [new]


def test_what_0_3_0_remembered_still_holds(pile):
    pile.rows = [pile.label._replace(id=123)]
    pile.memory.write_text(f"file,label,set,id\n0.jpg,cat,,i{pile.resolver().ids[0]:016x}\n")
    pile.file.rename(pile.root / "renamed.jpg")
    assert pile.run() == pile.run() == pile.rows


def test_the_memory_survives_its_file(pile):
    memory = replace(
        load_label_ids(pile.memory), ids={("=a.jpg", "NA"): 5}, replaced_by={5: 6, 7: 8}
    )
    save_label_ids(pile.memory, memory)
    assert (
        load_label_ids(pile.memory) == memory
        and memory.looks
        and load_label_ids(Path("none")) == LabelIds()
    )


def test_a_look_never_changes():
    grey = (np.arange(4096) ** 2 // 999 % 256).astype(np.uint8)
    assert perceptual_hash(grey.reshape(64, 64)).tobytes().hex()[:16] == "7f317edbb920547e"

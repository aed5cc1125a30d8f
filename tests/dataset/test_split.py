import numpy as np
import pytest

from selftaught.core.errors import UserError
from selftaught.dataset.test_assignment import hash_uniform
from tests import helpers
from tests.helpers import PILE, collect
from tests.support.drawn import save_folders


@pytest.fixture
def split(tmp_path, mnist):
    images, labels = mnist

    def run(rows=slice(500), unlabeled=None, table="", **changes):
        arrays = {"x_train": images[rows], "y_train": labels[rows]}
        np.savez(tmp_path / "data.npz", **arrays, x_test=images[-100:], y_test=labels[-100:])
        if unlabeled:
            np.save(tmp_path / "more.npy", images[unlabeled])
        collector = collect(tmp_path / "data.npz", unlabeled and tmp_path / "more.npy")[1]
        return helpers.split(collector, table, **changes)

    return run


@pytest.fixture(scope="module")
def pile(tmp_path_factory, mnist):
    """Splits 2,400 digits, with labels for those at some indices."""
    np.save(path := tmp_path_factory.mktemp("pile") / "pile.npy", mnist[0][:2400])
    collector = collect(path)[1]

    def run(indices, side="", **changes):
        rows = "".join(f"pile.npy[{index}],{mnist[1][index]},{side}\n" for index in indices)
        return helpers.split(collector, "file,label,set\n" + rows, **PILE | changes)

    return run


def pool_of(split):
    return {name: rows.tolist() for name, rows in vars(split.pool()).items()}


@pytest.mark.parametrize("method", ["file_order", "stratified", "provided"])
def test_test_images_are_nowhere_else_even_when_classes_overlap(split, method):
    sides = split(split_method=method, unlabeled_classes=None, labels_per_class=3)
    (train, test), pool = sides.labeled_sets(), sides.pool()
    assert len(test) > 0
    assert not set(test.rows) & {*train.rows, *pool.rows, *pool.training_side}
    assert np.bincount(train.labels).tolist() == [3] * 5
    assert set(pool.rows) == set(range(500)) - set(test.rows)


def test_the_seed_draws_the_labels(split):
    first, again, other = (split(labels_per_class=3, seed=s).train.tolist() for s in (0, 0, 1))
    assert first == again != other


def test_added_images_leave_the_old_on_their_side(split):
    before = split(slice(100, 1000), split_method="stratified").test + 100
    after = split(slice(1000), split_method="stratified").test
    changed_sides = set(before) ^ set(after[after >= 100])
    assert len(changed_sides) < 0.02 * 900


def test_duplicates_of_test_images_are_reported_and_dropped(split):
    sides = split([*range(200), -1], [300, 301, -2], split_method="provided", labeled_classes=None)
    assert len(sides.pool().rows) == 2
    assert "1 test images are left out of the test figures" in str(sides.remarks())
    assert len(sides.test) == 99


def test_from_2_to_200_labels_a_class_no_image_changes_sides(pile, mnist):
    everything = pile(range(2400))
    by_class = [np.flatnonzero(mnist[1][:2400] == digit) for digit in range(10)]
    for count in (0, 2, 8, 28, 200):
        sides = pile(np.concatenate([indices[:count] for indices in by_class]))
        assert pool_of(sides) == pool_of(everything)
        assert set(sides.test) <= set(everything.test)
        assert count < 28 or set(sides.train) <= set(everything.train)  # no class needs stand-ins
    assert set(everything.pool().rows) == set(range(2400)) - set(everything.test)
    assert len(everything.test) == pytest.approx(1200, abs=75)


def test_the_hash_that_draws_the_sides_never_changes():
    assert hash_uniform(np.array([0, 1, 2**64 - 1], np.uint64), seed=0).round(4).tolist() == [
        0.4339,
        0.1181,
        0.4131,
    ]


def test_both_sources_are_divided_by_content(split):
    sides = split(unlabeled=slice(500, 700), **PILE)
    assert set(sides.pool().rows) == set(np.flatnonzero(hash_uniform(sides.ids, 0) >= 0.5))
    assert min(sides.pool().rows) < 500 and max(sides.pool().rows) > 600


def test_a_class_without_a_training_label_uses_its_test_labels_and_is_named(pile, mnist):
    everything = pile(range(2400))
    rare = [index for index in everything.test if mnist[1][index] == 7][:2]
    sides = pile([*np.flatnonzero(mnist[1][:300] < 2), *rare])
    assert set(rare) <= set(sides.train)
    assert pool_of(sides) == pool_of(everything)
    assert sides.remarks()[0].startswith("No test image of 7:")


def test_the_set_column_overrides_the_side(pile):
    free, trained, tested = (pile(range(100), side) for side in ("", "train", "test"))
    assert (len(trained.train), len(tested.test)) == (100, 100)
    assert pool_of(trained) == pool_of(free)
    assert set(tested.pool().rows) == set(free.pool().rows) - set(range(100))


def test_a_sources_own_test_labels_are_never_trained_on(tmp_path, mnist):
    save_folders(tmp_path / "train", mnist[0][:6], [""] * 6)
    save_folders(tmp_path / "test", mnist[0][6:9], "abc")
    table = "file,label\ntrain/00000.png,c\ntrain/00001.png,b"
    sides = helpers.split(collect(tmp_path)[1], table, **PILE | {"split_method": "provided"})
    train, test = sides.labeled_sets()
    assert (train.classes.tolist(), test.classes.tolist()) == (["b", "c"], ["b", "c", "a"])
    assert "No training label of a" in str(sides.remarks())


def test_the_same_picture_under_two_classes_is_left_out(tmp_path, mnist):
    collector = collect(save_folders(tmp_path, mnist[0][[0, 1, 2, 0]], "aabb"))[1]
    sides = helpers.split(collector, **PILE, test_fraction=0)
    assert sorted(sides.train) == [1, 2] and len(sides.labels.by_id(sides.ids)) == 2
    (remark,) = sides.remarks()
    assert all(words in remark for words in ("two classes", "a/00000.png", "b/00003.png"))


def test_with_several_labels_a_picture_has_the_classes_of_all_its_folders(tmp_path, mnist):
    collector = collect(save_folders(tmp_path, mnist[0][[0, 1, 2, 0]], "aabb"))[1]
    sides = helpers.split(collector, **PILE, test_fraction=0, several_labels=True)
    assert sides.labels.by_id(sides.ids)[sides.ids[0]].present == {"a", "b"}
    assert 0 in sides.train and not sides.remarks()


def test_spellings_that_look_alike_are_one_class_or_group(tmp_path, mnist):
    collector = collect(save_folders(tmp_path, mnist[0][:4], [""] * 4))[1]
    table = "file,label\n00000,oil stain\n00001,oil\xa0stain\n00002,dent\u200b\n00003,Dent"
    groups = "file,group\n00000,part 7\n00001,part\xa07\n00002,Part  7\n00003,part 8"
    sides = helpers.split(collector, table, groups=groups, **PILE)
    assert len(set(sides.groups[:3])) == 1 and sides.groups[3] != sides.groups[0]
    assert sides.labels.classes.tolist() == ["Dent", "dent", "oil stain"]
    with pytest.raises(UserError, match="Dent, dent differ only in letter case"):
        sides.labels.require_one_spelling()


def test_padded_class_names_get_a_hint(tmp_path, mnist):
    collector = collect(save_folders(tmp_path, mnist[0][:2], ["00", "01"]))[1]
    with pytest.raises(UserError, match="'00' in quotes"):
        helpers.split(collector, labeled_classes=[0, 1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labeled_classes": [0, 11]}, "labeled_classes: the source has no class 11"),
        ({"labeled_classes": [3]}, "labeled_classes: needs two"),
        ({"unlabeled_classes": []}, "unlabeled_classes: leaves no"),
        ({"labels_per_class": 400}, "labels_per_class: is 400"),
        ({"test_fraction": 0.0001}, "test set empty"),
        ({"test_fraction": 0.999}, "no training image"),
    ],
)
def test_impossible_splits_name_the_key(split, changes, message):
    with pytest.raises(UserError, match=message):
        split(**changes).pool()


@pytest.mark.parametrize("seed", range(4))
def test_groups_that_are_named_after_labelling_lose_no_label_and_leave_a_test(
    tmp_path, mnist, seed
):
    collector = collect(save_folders(tmp_path, mnist[0][:216], [""] * 216))[1]
    groups = "file,group\n" + "".join(f"{n:05},tile {n // 6}\n" for n in range(216))

    def split(sides, offset=0, **more):
        lines = (f"{n:05},{(n // 6 + offset) % 3},{side}\n" for n, side in sides.items())
        table = "".join(["file,label,set\n", *lines])
        return helpers.split(
            collector, table, **PILE | {"test_fraction": 0.25, "seed": seed}, **more
        )

    def pins(sides, entries):
        return {n: "test" if sides.on_test_side[n] else "train" for n in entries}

    given = pins(split({}), [n for n in range(216) if n % 6 < 4])
    sides = split(given, groups=groups)
    (train, test), pool = sides.labeled_sets(), sides.pool()
    assert len(train) + len(test) == len(given) and 10 <= len(set(test.groups)) <= 22
    assert not np.isin(test.groups, [*train.groups, *pool.groups_of(pool.training_side)]).any()
    spent = (
        np.isin(sides.groups, train.groups) & sides.on_test_side
    )  # the page offers none of these
    more = pins(sides, np.flatnonzero(~spent).tolist()) | given
    assert pool_of(split(more, offset=1, groups=groups)) == pool_of(sides)

"""Whatever the files are called, an export says the same when it is imported."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from selftaught.cli.labels import WRITERS
from selftaught.cli.main import FORMATS
from selftaught.core.errors import UserError
from selftaught.io.annotations.image_finder import ImageFinder
from selftaught.io.annotations.matching import match_documents
from selftaught.io.annotations.reading import read_document
from selftaught.io.annotations.statements import ExportedImage, ImportOptions
from selftaught.io.images.listing import listing_of
from selftaught.io.images.source import Source
from selftaught.io.images.stack import Picture

PIECES = ["0", "00", "a", "A", "pile", "test", "%20", "%", " ", "+", "?d=", "#", "&", "é", "=", "'"]
PIECES += [",", ";", '"', "0a1b2c3d-", "[0]", ".png"]
names = st.lists(st.sampled_from(PIECES), min_size=1, max_size=2).map("".join)
folders = st.lists(st.sampled_from(["cat", "pile"]) | names, max_size=2)
files = st.builds(
    lambda above, name: "/".join([*above, f"{name}.png"]), folders, st.just("0") | names
)


def pile(root, paths):
    return listing_of([Source(root, [Picture(f"{root}/{path}") for path in paths])])


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(paths=st.lists(files, min_size=1, max_size=6, unique=True), several=st.booleans())
@example(paths=["0.png", "cat/0.png", "pile/0.png", "pile/cat/0.png"], several=False)
@example(paths=["'=.png"], several=False)
def test_a_round_trip_changes_nothing(tmp_path_factory, format, paths, several):
    home = tmp_path_factory.getbasetemp()
    listing, options = pile(home / "pile", paths), ImportOptions(several_labels=several)
    marks = [
        [(f"k{n}", (0, 0, 20, 10), "")] * (format != "metadata.csv") for n in range(len(paths))
    ]
    images = [
        ExportedImage(path, (10, 20), [f"k{n}"], marks[n], "test", "g", (), n == 1, f"pile/{path}")
        for n, path in enumerate(paths)
    ]
    out = home / (format if "." in format else f"out.{'csv' if format == 'csv' else 'json'}")
    out.write_text(WRITERS[format](images, several, False), "utf-8")
    found = match_documents([(out, read_document(out, listing, options))], listing, options)
    for n in range(len(paths)):
        statements = found.by_entry[n]
        assert found.labels_of(n) == [f"k{n}"]
        assert {(s.set, s.group, s.checked) for s in statements} == {("test", "g", n == 1)}
        assert sum(bool(s.box) for s in statements) == len(marks[n])


def test_a_names_folders_count(tmp_path):
    find = ImageFinder(
        pile(tmp_path / "pile", ["0.png", "1.png", "cat/0.png"]), tmp_path / "a.json"
    )
    for start in ("/data/local-files/?d=", "/data/local-files/?d=other/", "s3://bucket/"):
        assert [find(start + name) for name in ("0.png", "cat/0.png", "cat/1.png")] == [
            [0],
            [2],
            [],
        ]
    assert find("/data/upload/1/0a1b2c3d-0.png") == [0, 2]  # an upload has lost its folder


def test_a_file_of_labels_means_the_picture_in_the_like_folder(tmp_path):
    listing, options = pile(tmp_path / "pile", ["cat/z.png", "dog/z.png", "z.png"]), ImportOptions()
    for number, name in enumerate(["cat/z.txt", "dog/z.txt", "z.txt"]):
        (path := tmp_path / "given/obj_train_data" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{number} .5 .5 .1 .1")

    def read(listing):
        folder = tmp_path / "given"
        return match_documents(
            [(folder, read_document(folder, listing, options))], listing, options
        )

    assert list(map(read(listing).labels_of, range(3))) == [["0"], ["1"], ["2"]]
    with pytest.raises(UserError, match="fit several images"):
        read(pile(tmp_path / "pile", ["a/z.png", "b/z.png"]))

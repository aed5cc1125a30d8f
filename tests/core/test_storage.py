import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from selftaught.core.cache import Cache
from selftaught.core.code_version import code_digest
from selftaught.core.storage import save_blocks, save_text, write_csv


@given(st.lists(st.integers(0, 120), min_size=1, max_size=5))
def test_blocks_make_one_npy_file(tmp_path_factory, sizes):
    path = tmp_path_factory.getbasetemp() / "blocks.npy"
    blocks = [np.full((size, 2, 3), size, np.uint8) for size in sizes]
    save_blocks(path, blocks)
    assert np.array_equal(np.load(path), np.concatenate(blocks))


def test_ctrl_c_leaves_the_earlier_file_and_nothing_else(tmp_path):
    def interrupted():
        yield np.zeros(3)
        raise KeyboardInterrupt

    np.save(tmp_path / "x.npy", [1])
    with pytest.raises(KeyboardInterrupt):
        save_blocks(tmp_path / "x.npy", interrupted())
    assert [np.load(path).tolist() for path in tmp_path.iterdir()] == [[1]]


def test_text_stays_text_in_a_spreadsheet():
    stream = io.StringIO()
    write_csv(stream, [["=1+1", "@a", "-x", " +2", "-1", 'a,"b"', -2], ["+", "-", "+/-", "a\rb"]])
    assert stream.getvalue() == '\'=1+1,\'@a,\'-x,\' +2,-1,"a,""b""",-2\n+,-,+/-,"a\rb"\n'


@pytest.mark.parametrize("damage", ["none", "flipped", "garbage", "cut", "recipe"])
def test_a_cache_gives_the_right_value_or_none_and_recovers(tmp_path, damage):
    value = bytes(range(256)) * 200
    (cache := Cache(tmp_path, "work", "code", "a")).put([(b"key", value)])
    content = cache.path.read_bytes()
    damaged = {
        "flipped": content.replace(b"ABC", b"ABD"),
        "garbage": b"?" * 999,
        "cut": content[:20_000],
    }
    cache.path.write_bytes(damaged.get(damage, content))

    cache = Cache(tmp_path, "work", "code", "b" if damage == "recipe" else "a")
    assert cache.get(b"key") == (value if damage == "none" else None)
    cache.put([(b"key", value)])
    assert cache.get(b"key") == value


def test_a_cache_deletes_the_files_of_other_code_and_no_others(tmp_path):
    caches = [Cache(tmp_path, *names) for names in ("a1x", "b1x", "a2x", "a2y")]
    for cache in caches:
        cache.put([(b"key", b"value")])
    assert Cache(tmp_path, *"a3x").get(b"key") is None  # only reading, as `predict` does
    assert sorted(tmp_path.iterdir()) == sorted(cache.path for cache in caches[1:])


def test_a_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "labels.csv").touch()
    path.chmod(0o660)
    save_text(path, "new")
    assert path.stat().st_mode & 0o777 == 0o660


def test_the_identity_of_the_code_follows_every_module(tmp_path):
    def digest(*folders):
        return code_digest.__wrapped__(*folders, library=tmp_path)

    (tmp_path / "a/deep").mkdir(parents=True)
    with pytest.raises(FileNotFoundError):
        digest("a")
    found = []
    for content in (b"x\n", b"x\r\n", b"y\n"):
        (tmp_path / "a/deep/module.py").write_bytes(content)
        found.append(digest())
    assert found[0] == found[1] != found[2]

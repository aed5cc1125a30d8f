import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from selftaught.core.cache import Cache
from selftaught.core.storage import save_blocks, write_csv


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
    (cache := Cache(tmp_path, "work", "a")).put([(b"key", value)])
    content = cache.path.read_bytes()
    damaged = {
        "flipped": content.replace(b"ABC", b"ABD"),
        "garbage": b"?" * 999,
        "cut": content[:20_000],
    }
    cache.path.write_bytes(damaged.get(damage, content))

    cache = Cache(tmp_path, "work", "b" if damage == "recipe" else "a")
    assert cache.get(b"key") == (value if damage == "none" else None)
    cache.put([(b"key", value)])
    assert cache.get(b"key") == value

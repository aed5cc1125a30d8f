"""Reading rows gives a large file's pages back, which must lose nothing."""

import numpy as np

from selftaught.core import blocks


def test_edits_to_a_copy_on_write_map_survive_reading(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "LARGE_FILE_BYTES", 0)
    np.save(tmp_path / "rows.npy", np.zeros((4, 2 * blocks.LARGE_ROW_BYTES), np.uint8))
    edited = np.load(tmp_path / "rows.npy", mmap_mode="c")
    edited[:] = 1
    assert blocks.Rows(edited, np.arange(4)).read().all() and edited.all()

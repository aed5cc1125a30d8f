"""Pictures at their full resolution, which are read only if a model needs more than its view."""

from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

from selftaught.core.arrays import Bytes
from selftaught.io.images.picture_files import read_picture
from selftaught.io.images.view import View, with_channels


class Original(NamedTuple):
    """A picture's real size, and a way to get its pixels."""

    size: tuple[int, ...]  # its height and width
    read: Callable[[], Bytes]  # (height, width, channels). A stored copy has another resolution

    @classmethod
    def of_pixels(cls, pixels: Bytes, channels: int, size: tuple[int, ...] = ()) -> "Original":
        """Return the original that these pixels show. `size` is given if they were resized."""
        return cls(size or pixels.shape[:2], lambda: with_channels(pixels, channels))

    @classmethod
    def of_file(cls, file: str | bytes, size: tuple[int, ...], view: View) -> "Original":
        """Return the original in the file of this name, or with this content."""

        def read() -> Bytes:
            given = BytesIO(file) if isinstance(file, bytes) else file
            pixels = read_picture(given, None, view.page).bytes(view.pixel_range)
            return with_channels(pixels, view.channels)

        return cls(size, read)

"""The bytes of a lossy picture file that decide its pixels, without comments or other metadata.

Decoders round differently, so a lossy picture's id comes from these bytes and not from its pixels.
Projects rely on them never changing.
"""

import struct
from collections.abc import Iterator
from io import BytesIO

# Any JPEG is given libjpeg's usual start. A file with no metadata is then its own coded content,
# and has the id that releases before 0.5.0 took from the whole file.
JPEG_START = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
START_OF_SCAN, END_OF_IMAGE = 0xDA, b"\xff\xd9"
COMMENT, ADOBE = 0xFE, 0xEE  # Adobe's segment names the colour space, so it is no metadata
METADATA_MARKERS = {*range(0xE0, 0xF0), COMMENT} - {ADOBE}
JPEG_2000_CODESTREAM = b"\xff\x4f\xff\x51"
METADATA_ITEMS = (b"Exif", b"mime", b"uri ")  # in HEIF and AVIF
TRANSFORMS = (b"irot", b"imir", b"clap")  # their turn, mirror and crop


def coded_content(file: bytes, orientation: int = 1) -> bytes:
    """Return the bytes that decide the pixels of a JPEG, JPEG 2000, HEIF or AVIF file.

    `orientation` is its EXIF tag, which turns it.
    """
    try:
        if file.startswith(JPEG_START[:2]):
            content = _jpeg_content(file)
        elif file[4:8] == b"ftyp":
            content = _heif_content(file)
        else:
            content = file[file.index(JPEG_2000_CODESTREAM) :]
    except (LookupError, ValueError, struct.error):  # decoders forgive more than these parsers
        content = file
    return content if orientation == 1 else content + b"%d" % orientation


def _jpeg_content(file: bytes) -> bytes:
    segments = [JPEG_START]
    start = 2
    while (marker := file[start + 1]) != START_OF_SCAN:
        if file[start] != 0xFF:
            raise ValueError("no segment starts here")
        end = start + 2 + int.from_bytes(file[start + 2 : start + 4])
        if marker not in METADATA_MARKERS:
            segments.append(file[start:end])
        start = end
    return b"".join(segments) + file[start : file.index(END_OF_IMAGE, start) + 2]


def _heif_content(file: bytes) -> bytes:
    """Return the items other than metadata, and the transforms (ISO/IEC 14496-12 and 23008-12)."""
    top_level = dict(_boxes(file))
    meta = dict(_boxes(top_level[b"meta"][4:]))
    infos = meta[b"iinf"][8 if meta[b"iinf"][0] else 6 :]
    metadata = {int.from_bytes(i[4:6]) for _, i in _boxes(infos) if i[8:12] in METADATA_ITEMS}
    items = [file[extent] for item, extent in _extents(meta[b"iloc"]) if item not in metadata]
    properties = _boxes(dict(_boxes(meta[b"iprp"]))[b"ipco"])
    transforms = [kind + body for kind, body in properties if kind in TRANSFORMS]
    if not any(items):
        raise ValueError("no coded item was found")
    return b"".join(sorted(items) + transforms)


def _boxes(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield the type and the body of each box."""
    start = 0
    while start + 8 <= len(content):
        size, kind = struct.unpack_from(">I4s", content, start)
        end = start + size if size >= 8 else len(content)  # only the last, of data, is ever longer
        yield kind, content[start + 8 : end]
        start = end


def _extents(locations: bytes) -> Iterator[tuple[int, slice]]:
    """Yield each item's number, with where a part of it lies in the file, from the box `iloc`."""
    stream = BytesIO(locations)

    def take(count: int) -> int:
        field = stream.read(count)
        if len(field) < count:
            raise ValueError("the box is cut short")
        return int.from_bytes(field)

    version = take(4) >> 24
    offset_size, length_size = divmod(take(1), 16)
    base_size, index_size = divmod(take(1), 16)
    number_size = 4 if version == 2 else 2
    for _ in range(take(number_size)):
        item = take(number_size)
        is_in_file = version == 0 or take(2) == 0  # else it lies in a box, as a grid's layout does
        take(2)
        base = take(base_size)
        for _ in range(take(2)):
            take(index_size if version else 0)
            start = base + take(offset_size)
            end = start + take(length_size)
            if is_in_file:
                yield item, slice(start, end)

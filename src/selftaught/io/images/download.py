"""Shipped sources: files that a `source.json` lists, verified, and downloaded when absent."""

import hashlib
import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from selftaught.core.errors import UserError, warn
from selftaught.io.images.idx import open_content
from selftaught.io.images.stack import naming_damage

MANIFEST = "source.json"
TIMEOUT_SECONDS = 15
MAX_DOWNLOAD_BYTES = 2**31


@dataclass(frozen=True)
class Manifest:
    """The content of `source.json`: where a source's files are, and their checksums."""

    mirrors: list[str]
    sha256: dict[str, str]  # by file name, of the content once unpacked: gzip wrappings differ

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        """Read a `source.json`, or raise `UserError`."""
        try:
            content = json.loads(path.read_text("utf-8-sig"))
            return cls([url.rstrip("/") for url in content["mirrors"]], dict(content["sha256"]))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(
                f"{path}: is not JSON with mirrors and sha256 ({error}). Restore it from Git."
            ) from None


def needs_download(source: Path) -> bool:
    """Return whether a source lacks a file that its manifest lists."""
    names = Manifest.read(source / MANIFEST).sha256 if (source / MANIFEST).is_file() else {}
    return not all((source / name).exists() for name in names)


def locate(source: Path, downloads: Path, timeout: float = TIMEOUT_SECONDS) -> Path:
    """Return the folder that holds a source's verified files, downloading them if need be.

    Without a manifest, that is `source` itself.
    """
    if not (source / MANIFEST).is_file():
        return source
    manifest = Manifest.read(source / MANIFEST)
    if not needs_download(source):
        for name, expected in manifest.sha256.items():
            _verify(source / name, expected, str(source / name))
        return source

    folder = downloads / source.name
    for name, expected in manifest.sha256.items():
        path = folder / Path(name).name
        try:
            _verify(path, expected, str(path))
        except (UserError, FileNotFoundError):
            path.unlink(missing_ok=True)
            _download([f"{url}/{name}" for url in manifest.mirrors], path, expected, timeout)
    return folder


def _verify(path: Path, expected: str, shown: str) -> None:
    with naming_damage(shown), open_content(path) as content:
        found = hashlib.file_digest(cast(io.BufferedIOBase, content), "sha256").hexdigest()
    if found != expected:
        raise UserError(
            f"{shown}: has the wrong checksum: {found[:12]}…, not {expected[:12]}…. "
            "Restore or download it again."
        )


def _download(urls: list[str], path: Path, expected: str, timeout: float) -> None:
    import pooch  # the default run downloads nothing
    from requests import RequestException

    def checked(url: str, partial: str, _: object) -> None:
        """Pooch's own check would hash the gzip wrapping, which differs between mirrors."""
        with _LimitedFile(partial, "w") as file:
            pooch.HTTPDownloader(sys.stderr.isatty(), 2**16, timeout=timeout)(url, file, None)
        _verify(Path(partial), expected, "the download")

    pooch.get_logger().setLevel("WARNING")
    for url in urls:
        print(f"Downloading {url}", file=sys.stderr)
        try:
            pooch.retrieve(url, None, path.name, path.parent, downloader=checked)
            return
        except (RequestException, OverflowError, UserError) as error:
            warn(f"{url}: {str(error)[:200]}")
    raise UserError(
        f"{path.name}: no mirror gave a good copy. Check the network, or put the file in "
        f"{path.parent} yourself."
    )


class _LimitedFile(io.FileIO):
    def write(self, chunk: Any) -> int:
        if self.tell() > MAX_DOWNLOAD_BYTES:
            raise OverflowError("larger than 2 GB")
        return super().write(chunk)

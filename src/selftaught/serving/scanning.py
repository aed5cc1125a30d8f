"""Finding what has changed below a folder by polling, at a cost that old files do not raise.

Each poll examines the files and folders that changed last, and the next few of all the others.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from heapq import nlargest
from stat import S_ISDIR, S_ISREG

from selftaught.core.file_state import modified, stamp_from
from selftaught.io.images.folders import CLUTTER, SORTED, without
from selftaught.serving.faults import Faults

RECENT = 50  # of each kind that every poll examines: folders, new files, overwritten files
SWEPT = 100  # other files and folders a poll
BUSY_NAMES = 10_000  # listed a poll, on average, of a folder that has changed
IDLE_NAMES = 500  # the same for all other folders together: FAT and some shares hide a change
FEWEST_NAMES = 100  # what it costs to list even an empty folder


@dataclass
class Folder:
    """What is known of one folder."""

    real_path: str = ""
    names: set[str] = field(default_factory=set)
    stamp: str = ""
    listed_at: int = 0  # the number of that poll
    listings_due: int = 0


class Scanner:
    """Polls the files that `io.images.folders.walk` lists, less those that match `exclude`."""

    def __init__(self, root: str, leave_out: str, exclude: Sequence[str]) -> None:
        self._root = root
        self._exclude = exclude
        self._faults = Faults()
        self._folders = {root: Folder()}
        self._leave_out = leave_out
        self._stamps = {root: ""}  # of every entry. Empty for what is no regular file
        self._recent: dict[str, dict[str, None]] = defaultdict(dict)  # by kind, the latest last
        self._unswept: list[str] = []
        self._changes: dict[str, str] = {}
        self._polls = 0

    def poll(self) -> dict[str, str]:
        """Return the new stamp of each file that was found changed, or "" if it is gone.

        The first poll returns every file."""
        self._polls += 1
        self._unswept = self._unswept or list(self._stamps)
        swept = self._unswept[-SWEPT:]
        del self._unswept[-SWEPT:]
        recent = [path for paths in self._recent.values() for path in paths]
        for path in dict.fromkeys([self._root, *recent, *swept]):
            if path in self._stamps:
                self._examine(path)
        if self._polls == 1:  # only their times tell which changed last
            folder_stamps = {path: folder.stamp for path, folder in self._folders.items()}
            for kind, stamps in (("folder", folder_stamps), ("new", self._changes)):
                latest = nlargest(RECENT, ((modified(s), path) for path, s in stamps.items()))
                self._recent[kind] = {path: None for _, path in reversed(latest)}
        changes, self._changes = self._changes, {}
        return changes

    def _examine(self, path: str) -> None:
        """Stamp one file or folder, and note a change."""
        try:
            status = os.stat(path)
            mode, stamp = status.st_mode, stamp_from(status)
        except OSError:
            mode, stamp = 0, ""
        if S_ISDIR(mode):
            self._examine_folder(path, stamp)
        elif path != self._root:
            self._drop_contents(path)
        file_stamp = stamp if S_ISREG(mode) else ""
        if file_stamp != self._stamps[path]:
            self._keep_recent("overwritten" if self._stamps[path] else "new", path)
            self._stamps[path] = self._changes[path] = file_stamp

    def _examine_folder(self, path: str, stamp: str) -> None:
        """List a folder again if its turn has come, which is sooner when it has changed."""
        folder = self._folders.setdefault(path, Folder())
        if stamp != folder.stamp:
            # Twice, since a further change within one tick of the disk's clock leaves the stamp.
            folder.stamp = stamp
            folder.listings_due = 2
            self._keep_recent("folder", path)
        cost = max(len(folder.names), FEWEST_NAMES)
        names_per_poll = BUSY_NAMES if folder.listings_due else IDLE_NAMES / len(self._folders)
        if (self._polls - folder.listed_at) * names_per_poll >= cost:
            with self._faults.tolerated(path, "It is tried again."), suppress(FileNotFoundError):
                self._list(path, folder)

    def _list(self, path: str, folder: Folder) -> None:
        """List a folder, drop the entries that have gone, and examine the new ones."""
        folder.real_path = os.path.realpath(path)
        is_skipped = folder.real_path == os.path.realpath(self._leave_out) or self._is_loop(path)
        names = set() if is_skipped else set(os.listdir(path))
        if SORTED in names and path != self._root:
            names = set()
        added, removed = names - folder.names, folder.names - names
        folder.names = names
        folder.listed_at = self._polls
        folder.listings_due = max(0, folder.listings_due - 1)
        for name in removed:
            self._drop(os.path.join(path, name))

        above = [part for part in path[len(self._root) :].split(os.sep) if part]
        visible = [
            (*above, name) for name in added if name[0] != "." and name.lower() not in CLUTTER
        ]
        included = set(without(visible, self._exclude)) if visible else set()
        for parts in sorted(visible):
            child = os.path.join(path, parts[-1])
            if parts in included or os.path.isdir(child):  # a pattern may take a file back in
                self._stamps[child] = ""
                self._examine(child)

    def _is_loop(self, path: str) -> bool:
        """Return whether a folder is a link to one of the folders above it."""
        real_path = self._folders[path].real_path
        while path != self._root:
            path = os.path.dirname(path)
            if self._folders[path].real_path == real_path:
                return True
        return False

    def _keep_recent(self, kind: str, path: str) -> None:
        paths = self._recent[kind]
        paths.pop(path, None)
        paths[path] = None
        if len(paths) > RECENT:
            del paths[next(iter(paths))]

    def _drop(self, path: str) -> None:
        self._drop_contents(path)
        if self._stamps.pop(path, ""):
            self._changes[path] = ""
        for paths in self._recent.values():
            paths.pop(path, None)

    def _drop_contents(self, path: str) -> None:
        if folder := self._folders.pop(path, None):
            for name in folder.names:
                self._drop(os.path.join(path, name))

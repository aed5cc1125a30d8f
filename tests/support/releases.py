"""The code of earlier releases, from Git's history."""

import tarfile

from tests.support.project import ROOT, Project

RELEASES = {"0.1.0": "251b95c", "0.2.0": "20aef5a", "0.3.0": "1aacb2c", "0.4.0": "f22b288"}


def unpack_release(version, folder):
    """Into `folder`/old. Returns the variables with which `python -m selftaught` is that code."""
    archive = folder / "old.tar"
    Project(ROOT).run("git", "archive", "--output", archive, "--prefix", "old/", RELEASES[version])
    with tarfile.open(archive) as files:
        files.extraction_filter = lambda member, _: member  # they are our own
        files.extractall(folder)
    (folder / "old/src/faiss.py").touch()  # 0.1.0 imports it, and needs it only to spread labels
    return {"PYTHONPATH": str(folder / "old/src")}

"""The commit that a checkout of selftaught is at. The build runs this too, so it stands alone."""

import subprocess
from pathlib import Path
from shutil import which


def commit_of(checkout: Path) -> str:
    """Empty outside Git, and ending in -edited if the source differs from it."""
    if not (which("git") and (checkout / ".git").exists()):
        return ""
    commit, edits = (
        subprocess.run(["git", *command], cwd=checkout, capture_output=True, text=True).stdout
        for command in (["rev-parse", "--verify", "HEAD"], ["status", "--porcelain", "src"])
    )
    return commit.strip() + "-edited" * bool(commit and edits)

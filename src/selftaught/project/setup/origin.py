"""The commit that a checkout of selftaught is at. The build runs this too, so it stands alone."""

import subprocess
from pathlib import Path
from shutil import which


def commit_of(checkout: Path) -> str:
    """Return the commit's id, with -edited if the source differs from it. Outside Git, nothing."""
    if not (which("git") and (checkout / ".git").exists()):
        return ""
    commit, edits = (
        subprocess.run(["git", *command], cwd=checkout, capture_output=True, text=True).stdout
        for command in (["rev-parse", "--verify", "HEAD"], ["status", "--porcelain", "src"])
    )
    return f"{commit.strip()}-edited" if commit and edits else commit.strip()

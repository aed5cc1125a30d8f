"""Notes in a wheel the commit that it was built from, for the lock files of projects."""

from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CommitHook(BuildHookInterface):
    def initialize(self, version, build_data):
        root, self.scratch = Path(self.root), TemporaryDirectory()
        commit_of = run_path(root / "src/selftaught/project/setup/origin.py")["commit_of"]
        (note := Path(self.scratch.name, "commit")).write_text(commit_of(root))
        build_data["force_include"][str(note)] = "selftaught/_template/commit"

    def finalize(self, version, build_data, artifact_path):
        self.scratch.cleanup()

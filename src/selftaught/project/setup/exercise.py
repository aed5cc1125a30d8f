"""What `python run.py` does: run the pipeline, and make its results the baseline for others."""

import json
import subprocess
import sys

from selftaught.core import paths
from selftaught.core.errors import short_errors, write_utf8
from selftaught.project.git import Repository
from selftaught.project.workspace import project_params, start
from selftaught.tasks import task_for


def run() -> None:
    """Run the pipeline, and print the results even if no stage had to run."""
    task = task_for(project_params())  # DVC would pass over a misspelt key
    has_reported = False
    with start("dvc", "repro", stdout=subprocess.PIPE) as dvc:
        for line in dvc.stdout or ():
            has_reported |= line.startswith("Running stage 'evaluate'")
            print(line, end="", flush=True)
    if dvc.returncode:
        sys.exit(dvc.returncode)
    if not has_reported:
        print(f"\n{task.summary(json.loads(paths.FIGURES.read_bytes())).text()}")


def commit_baseline() -> None:
    """Commit the results, if nothing else has changed.

    Each kind of processor rounds in its own way. Against another's results, `dvc metrics diff`
    would mix that into every experiment, and `dvc checkout` would ask for bytes that are not here.
    """
    repository = Repository.at()
    if repository and (changed := repository.changed()) and all(map(paths.is_result, changed)):
        repository.commit("Record the default run on this machine", changed)
        print("\nCommitted this machine's results: your experiments will be compared with them.")


if __name__ == "__main__":
    with short_errors():
        write_utf8()
        run()
        commit_baseline()

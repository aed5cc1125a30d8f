"""A scratch project, driven as a user drives it."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import psutil

from selftaught.core import paths
from selftaught.core.params import read_yaml
from selftaught.project.setup.params_file import rewritten
from tests.support.fork_server import can_fork

ROOT = Path(__file__).parents[2]
STAGES = tuple(read_yaml(ROOT / "dvc.yaml")["stages"])


def environment(**extra):
    return {
        **{key: value for key, value in os.environ.items() if not key.startswith("DASK_")},
        "PYTHONDONTWRITEBYTECODE": "",  # else every process would compile the source afresh
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "DVC_NO_ANALYTICS": "1",
        **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "selftaught"),
        **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "selftaught@localhost"),
        **extra,
    }


class Project:
    stand_ins = None  # the folder of a running `fork_server`'s

    def __init__(self, root):
        self.root = Path(root)

    @classmethod
    def create(cls, root, *init_arguments, **params):
        cls(Path(root).parent).run("selftaught", "init", root, *init_arguments)
        return cls(root).set(**params)

    def __truediv__(self, name):
        return self.root / name

    def set(self, **params):
        path = self / "params.yaml"
        path.write_text(rewritten(path, read_yaml(path) | params), "utf-8")
        return self

    def start(self, *command, output=subprocess.PIPE, **variables):
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.root,
            env=environment(**variables),
            stdout=output,
            stderr=output,
            encoding="utf-8",
        )

    def fork(self, *command, fresh=False, **variables):
        """Start it from the server if there is one, unless it is to be `fresh`."""
        if self.stand_ins and not fresh and can_fork(command, variables):
            variables["PATH"] = os.pathsep.join([self.stand_ins, environment()["PATH"]])
        return self.start(*command, **variables)

    def run(self, *command, check=True, **options):
        with self.fork(*command, **options) as process:
            stdout, stderr = process.communicate()
        if check and process.returncode:
            raise RuntimeError(f"{command} failed:\n{stdout}\n{stderr}")
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def commit(self, message):
        self.run("git", "add", ".")
        self.run("git", "commit", "-m", message)

    def stages(self, first=STAGES[0], last=STAGES[-1], **options):
        """Run some stages without DVC. Returns the last one's result."""
        for name in STAGES[STAGES.index(first) : STAGES.index(last) + 1]:
            result = self.run(*stage_command(name), **options)
            if result.returncode:
                break
        return result

    def metrics(self):
        """Every figure, also of an older release, or of a run that ended with the autoencoder."""
        names = "metrics/*.json", str(paths.FIGURES), str(paths.TRAINING)
        files = [file for name in names for file in self.root.glob(name)]
        return {key: value for file in files for key, value in json.loads(file.read_text()).items()}

    def arrays(self, name):
        with np.load(self / name) as archive:
            return dict(archive)


def family(process):
    """A running process, and all that it has started."""
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def stage_command(name):
    return "python", "-m", f"stages.{name}"


@contextmanager
def labelling_page(project, *options, fresh=False):
    """The address of `selftaught label`, and its process."""
    command = "selftaught", "label", "--no-browser", "--port", 0, *options
    with project.fork(*command, fresh=fresh) as process:
        try:
            addresses = (line.split()[-1] for line in process.stdout if "http://" in line)
            if not (address := next(addresses, None)):
                raise RuntimeError(process.stderr.read())
            yield address, process
        finally:
            process.kill()
            process.communicate()  # a fork ends a moment after its stand-in


def ask_page(address, name, **body):
    url, headers = address.replace("/?", f"/api/{name}?"), {"Content-Type": "application/json"}
    with urlopen(Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


def saving(card, label):
    """The request with which the page gives a card its first label."""
    new = {"file": card["file"], "labels": [label], "set": card["set"], "checked": False}
    changes = [{"sheet": "classes", "key": label, "old": None, "new": {"key": ""}}]
    changes.append({"sheet": "labels", "key": card["id"], "old": None, "new": new})
    return {"id": secrets.token_hex(), "changes": changes}

"""Long work behind the page, with a line that says how far it is."""

import re
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable

from selftaught.core.errors import UserError, explained
from selftaught.core.progress import FOLLOWED
from selftaught.project.workspace import start

STEPS = {
    "fetch_mnist": "Reading the images",
    "split_labeled_unlabeled": "Setting the test images aside",
    "fit_preprocessing": "Looking at the images",
    "train_autoencoder": "Learning features",
    "extract_features": "Working out each image's features",
    "train_softmax": "Training the classifier",
    "evaluate": "Measuring it",
}
STAGE, COUNT = re.compile(r"Running stage '(\w+)'"), re.compile(r"\w+: ([\d,]+)/([\d,]+)")


class Job:
    """`work` runs on a thread of its own, and returns what to tell the user."""

    def __init__(self, name: str, step: str, work: Callable[["Job"], str]) -> None:
        self.name, self.step, self.count = name, step, (0, 0)
        self.result = self.error = ""
        self.finished = threading.Event()
        self._process: subprocess.Popen[str] | None = None
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def shown(self) -> dict[str, object]:
        keys = ("result", "error") if self.finished.is_set() else ("step", "count")
        about = {key: getattr(self, key) for key in ("name", *keys)}
        return about | {"isRunning": not self.finished.is_set()}

    def follow(self, *command: str) -> str:
        """Run a command, which also shows in the terminal. Returns the end of its output."""
        variables, last = {FOLLOWED: "1", "PYTHONUNBUFFERED": "1"}, deque[str](maxlen=40)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with start(*command, env=variables, **pipes) as self._process:
            for line in self._process.stdout or ():
                if count := COUNT.match(line):
                    done, total = (int(text.replace(",", "")) for text in count.groups())
                    self.count = done, total
                    continue
                if stage := STAGE.match(line):
                    self.step, self.count = STEPS.get(stage[1], stage[1]), (0, 0)
                    last.clear()
                last.append(line)
                print(line, end="", file=sys.stderr)
        if self._process.returncode:
            raise UserError("".join(last).strip())
        return "".join(last).strip()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()

    def _run(self, work: Callable[["Job"], str]) -> None:
        self.error = "It failed. The terminal has the details."
        try:
            self.error, self.result = "", work(self)
        except (UserError, OSError) as error:
            self.error = explained(error)
        finally:
            self.finished.set()

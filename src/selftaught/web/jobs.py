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
STAGE_LINE = re.compile(r"Running stage '(\w+)'")
PROGRESS_LINE = re.compile(r"\w+: ([\d,]+)/([\d,]+)")


class Job:
    """Runs `work` on a thread of its own. `work` returns what to tell the user."""

    def __init__(self, name: str, step: str, work: Callable[["Job"], str]) -> None:
        self.name = name
        self.step = step
        self.count = 0, 0  # done, and total
        self.result = self.error = ""
        self.finished = threading.Event()
        self._process: subprocess.Popen[str] | None = None
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def as_json(self) -> dict[str, object]:
        """Return the job's progress, or else its outcome, as JSON for the page."""
        if self.finished.is_set():
            outcome = {"result": self.result, "error": self.error}
            return {"name": self.name, **outcome, "isRunning": False}
        return {"name": self.name, "step": self.step, "count": self.count, "isRunning": True}

    def follow(self, *command: str) -> str:
        """Run a command, which also shows in the terminal, and return the end of its output."""
        variables = {FOLLOWED: "1", "PYTHONUNBUFFERED": "1"}
        last_lines = deque[str](maxlen=40)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with start(*command, env=variables, **pipes) as self._process:
            for line in self._process.stdout or ():
                if count := PROGRESS_LINE.match(line):
                    done, total = (int(text.replace(",", "")) for text in count.groups())
                    self.count = done, total
                    continue
                if stage := STAGE_LINE.match(line):
                    self.step = STEPS.get(stage[1], stage[1])
                    self.count = 0, 0
                    last_lines.clear()
                last_lines.append(line)
                print(line, end="", file=sys.stderr)
        if self._process.returncode:
            raise UserError("".join(last_lines).strip())
        return "".join(last_lines).strip()

    def stop(self) -> None:
        """Terminate the command that the job is running, if any."""
        if self._process:
            self._process.terminate()

    def _run(self, work: Callable[["Job"], str]) -> None:
        self.error = "It failed. The terminal has the details."
        try:
            self.result = work(self)
            self.error = ""
        except (UserError, OSError) as error:
            self.error = explained(error)
        finally:
            self.finished.set()

"""What the page is working on: a sample at first, the whole pile later, and one job at a time."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from selftaught.advice.sample import sample_session
from selftaught.advice.session import Session
from selftaught.advice.workspace import UP_TO_FEATURES, stored_session
from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.errors import UserError
from selftaught.core.storage import load_arrays
from selftaught.page.jobs import Job
from selftaught.pixels.view import View

PATIENCE = 15  # seconds that a project with features may take to bring them up to date


class Opened(NamedTuple):
    session: Session
    view: View
    since: float  # a file that was touched later may be another image by now


class Desk:
    def __init__(self, params: Params) -> None:
        self._lock, self._opened = threading.Lock(), list[Opened]()
        self.job: Job | None = None
        if paths.LEARNED.features.exists():
            self.prepare().finished.wait(PATIENCE)
        if not (self.job and self.job.finished.is_set()):
            since = time.time()
            with suppress(UserError):  # the pipeline has the better message
                if sample := sample_session(params):
                    self._opened.insert(0, Opened(*sample, since))
        job = self.job or self.prepare()
        if not self._opened and job.finished.wait() and job.error:
            raise UserError("The features could not be brought up to date. The cause is above.")
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def opened(self) -> Opened:
        return self._opened[-1]

    def start(self, name: str, step: str, work: Callable[[Job], str]) -> Job:
        with self._lock:
            if self.job and not self.job.finished.is_set():
                raise UserError(f"Wait for the work that is going on: {self.job.step.lower()}.")
            self.job = Job(name, step, work)
            return self.job

    def prepare(self) -> Job:
        return self.start(
            "prepare", "Looking for new images", lambda j: self.run(j, *UP_TO_FEATURES)
        )

    def run(self, job: Job, *command: str) -> str:
        """Run some of the pipeline, and go on with its features."""
        since, output = time.time(), job.follow(*command)
        session = stored_session()
        session.state().batch(1)  # so that the page's first answer is as quick as the others
        self._opened[:] = [Opened(session, View.from_arrays(load_arrays(paths.VIEW)), since)]
        return output

    def _watch(self) -> None:
        """Labels that DVC took come back even if no tab is open."""
        while True:
            time.sleep(0.5)
            if (ledger := self.opened.session.ledger).journal.unsettled:
                with suppress(UserError, OSError):
                    ledger.read()

"""What the page is working on: a sample at first, then the whole pile as it is now, whoever
changes it. One job runs at a time."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import NamedTuple

from selftaught.active_learning.share import WHOLE, Share
from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.file_state import content_stamps
from selftaught.core.params import Params
from selftaught.core.storage import load_arrays
from selftaught.io.images.view import View
from selftaught.project import running_dvc
from selftaught.project.labels.quick_session import sample_session
from selftaught.project.labels.session import UP_TO_FEATURES, Session, stored_session
from selftaught.project.version import Version
from selftaught.project.workspace import project_params
from selftaught.web.jobs import Job

ATTENTION_SECONDS = 3  # a little over the time between two of the page's requests
REST_FACTOR = 20  # times as long as a look at the project took, before the next
STARTUP_SECONDS = 15  # that a project with features may take to bring them up to date


class Opened(NamedTuple):
    """A labelling session, the view in which its images were read, and when they were."""

    session: Session
    view: View
    since: float  # a file that was touched later may be another image by now


class AppState:
    """The server's state: the open session, the running job, and threads that follow changes."""

    def __init__(self, params: Params, share: Share = WHOLE) -> None:
        self._share = share
        self._lock = threading.Lock()
        self._opened: list[Opened] = []  # the last counts, so a late sample replaces no whole pile
        self.job: Job | None = None
        self._latest_version = Version.now()
        self._opened_version: Version | None = None
        self.attended = -inf  # when a tab last had the keyboard
        # A failure is not repeated until something changes.
        self._tried_version = self._latest_version
        if paths.LEARNED.features.exists():
            self.prepare().finished.wait(STARTUP_SECONDS)
        if not (self.job and self.job.finished.is_set()):
            since = time.time()
            with suppress(UserError):  # the pipeline has the better message
                if sample := sample_session(params, share):
                    self._opened.insert(0, Opened(*sample, since))
        job = self.job or self.prepare()
        if not self._opened:
            job.finished.wait()
            if job.error:
                raise UserError("The features could not be brought up to date. The cause is above.")
        for watch in (self._watch_labels, self._watch_project):
            threading.Thread(target=watch, daemon=True).start()

    @property
    def opened(self) -> Opened:
        return self._opened[-1]

    @property
    def is_busy(self) -> bool:
        """True while a job of the page runs, or DVC does."""
        return bool(self.job and not self.job.finished.is_set()) or running_dvc.is_at_work()

    def is_current(self, *, look: bool = False) -> bool:
        """Return whether the session is that of today's project. `look` lists its images anew."""
        if look:
            self._latest_version = Version.now()
        return Version.now(self._latest_version.images) == self._opened_version

    def version(self) -> dict[str, str]:
        """Return two texts, of which one changes whenever what the page has drawn goes stale."""
        about = self.opened.session.pile.serial, self.is_current(), self.is_busy, id(self.job)
        # A run counts only once DVC has recorded it, which is after its results are written.
        trained = content_stamps(paths.MODEL, paths.FIGURES, paths.DVC_LOCK)
        return {
            "project": str((about, trained)),
            "labels": str(content_stamps(paths.LABELS, paths.MARKS, paths.CLASSES)),
        }

    def start(self, name: str, step: str, work: Callable[[Job], str]) -> Job:
        """Start a job, or refuse if one is running."""
        with self._lock:
            if self.job and not self.job.finished.is_set():
                raise UserError(f"Wait for the work that is going on: {self.job.step.lower()}.")
            self.job = Job(name, step, work)
            return self.job

    def prepare(self) -> Job:
        """Start the job that brings the session up to date."""
        return self.start("prepare", "Looking for what has changed", self.catch_up)

    def catch_up(self, job: Job) -> str:
        """Open the project as it is now. DVC is run only if the features may be out of date."""
        now = self._tried_version = Version.now()
        if now.has_features_of(self._opened_version):
            return self._open(now, self.opened.since)
        return self.run(job, *UP_TO_FEATURES)

    def run(self, job: Job, *command: str) -> str:
        """Run some of the pipeline, and go on with its features."""
        since = time.time()
        before = Version.now()
        try:
            project_params()
            job.follow(*command)
        finally:
            self._tried_version = before._replace(features=Version.of_features())
        return self._open(self._tried_version, since)

    def _open(self, version: Version, since: float) -> str:
        session = stored_session(self._share)
        session.state().batch(1)  # so that the page's first answer is as quick as the others
        self._opened[:] = [Opened(session, View.from_arrays(load_arrays(paths.VIEW)), since)]
        self._opened_version = version
        self._latest_version = Version.now()
        return ""

    def _watch_project(self) -> None:
        """Follow each change to the project once it has come to rest.

        DVC is left to a user who is not at the page, since one who has just changed the project may
        be about to run it."""
        before = self._latest_version
        while True:
            started = time.monotonic()
            is_behind = not self.is_current(look=True)
            now = self._latest_version
            is_new_and_at_rest = now == before and now != self._tried_version
            is_attended = started - self.attended < ATTENTION_SECONDS
            may_start = is_attended or now.has_features_of(self._opened_version)
            if is_behind and is_new_and_at_rest and may_start and not self.is_busy:
                with suppress(UserError):  # another job came first
                    self.prepare()
            before = now
            time.sleep(max(1, REST_FACTOR * (time.monotonic() - started)))

    def _watch_labels(self) -> None:
        """Bring back labels that DVC took, even if no tab is open."""
        while True:
            time.sleep(0.5)
            with suppress(UserError, OSError):
                self.opened.session.store.follow()

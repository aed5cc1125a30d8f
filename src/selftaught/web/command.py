"""`selftaught label`: starting and stopping the labelling page's server."""

import sys
import threading
import webbrowser
from contextlib import suppress

from selftaught.active_learning.share import Share
from selftaught.core import paths
from selftaught.project.workspace import next_step, project_params
from selftaught.web.app_state import AppState
from selftaught.web.server import listen, serve


def label(port: int | None, no_browser: bool, share: tuple[int, int]) -> None:
    """Serve the labelling page until Ctrl-C."""
    params = project_params()
    sys.setswitchinterval(0.0005)  # so that a save does not wait behind a thread that computes
    with listen(port) as listener:  # first, since the features may take a minute
        app_state = AppState(params, Share(*share))
        server, address = serve(listener, app_state)
        print(
            f"\nLabel at {address}\nLabels go to {paths.LABELS} at once. Ctrl-C stops.", flush=True
        )
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.serve_forever()
        if app_state.job:
            app_state.job.stop()
        app_state.opened.session.store.note_pictures()
    print(f"\n{next_step('dvc repro')}")

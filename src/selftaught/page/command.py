"""`selftaught label`."""

import threading
import webbrowser
from contextlib import suppress

from selftaught.config import paths
from selftaught.page.desk import Desk
from selftaught.page.server import listen, serve
from selftaught.pipeline.project import next_step, project_params


def label(port: int | None, no_browser: bool) -> None:
    params = project_params()
    with listen(port) as listener:  # first, since the features may take a minute
        server, address = serve(listener, desk := Desk(params))
        print(
            f"\nLabel at {address}\nLabels go to {paths.LABELS} at once. Ctrl-C stops.", flush=True
        )
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.serve_forever()
        if desk.job:
            desk.job.stop()
        desk.opened.session.tables.note_looks()
    print(f"\n{next_step('dvc repro')}")

"""`selftaught label`."""

import threading
import webbrowser
from contextlib import suppress

from selftaught.cli.workspace import open_session
from selftaught.core.storage import load_arrays
from selftaught.images.view import View
from selftaught.project import paths
from selftaught.web.server import listen, serve


def label(port: int | None, no_browser: bool) -> None:
    with listen(port) as listener:  # first, since the features may take minutes
        session = open_session()
        session.state().batch(1)  # so that the page's first answer is as quick as the others
        server, address = serve(
            listener, session, View.from_arrays(load_arrays(paths.VIEW)).pixel_range
        )
        print(
            f"\nLabel at {address}\nLabels go to {paths.LABELS} at once. Ctrl-C stops.", flush=True
        )
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.serve_forever()
    print("\nNext: dvc repro")

"""`selftaught export`."""

from pathlib import Path

from selftaught.cli.models import chosen_model
from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.storage import atomic_path, load_arrays
from selftaught.dataset.sources import open_sources
from selftaught.inference.onnx.check import as_given, compared, samples
from selftaught.inference.onnx.export import onnx_file
from selftaught.io.images.source import open_source
from selftaught.io.images.stack import Entry, Picture
from selftaught.io.images.view import EVERY_PAGE
from selftaught.project.workspace import is_project, project_params


def export(file: Path, model: Path | None, check_on: Path | None) -> None:
    if file.suffix.lower() != ".onnx":
        raise UserError(f"{file}: is the file to write, so end its name with .onnx.")
    loaded = chosen_model(model, None, None)
    every_page = loaded.view.page == EVERY_PAGE
    entries = (
        open_source(check_on, with_labels=False, every_page=every_page).entries
        if check_on
        else _own_images()
    )
    given = samples(entries, loaded)
    content = onnx_file(loaded, as_given(given[0], loaded).shape[1:3])
    print(agreement := compared(content, loaded, given))
    if not agreement.is_enough:
        step = "prepare: digit is not in it, and these images may need it. " * (
            loaded.view.prepare == "digit"
        )
        raise UserError(
            f"{file}: is not written, as it would answer differently. {step}Use `selftaught "
            "predict`."
        )
    with atomic_path(file) as partial:
        partial.write_bytes(content)
    print(f"Wrote {file} ({len(content) / 1e6:,.0f} MB).")
    if loaded.view.prepare == "digit":
        print("prepare: digit is not in it, so it takes only digits like MNIST's, at their size.")


def _own_images() -> list[Entry]:
    """The test pictures, if there are some."""
    if not is_project():
        raise UserError("There is no project here. Give images to check on with --check-on DIR.")
    entries = open_sources(project_params())[0].entries
    tested = set(load_arrays(paths.TEST)["names"].tolist()) if paths.TEST.exists() else set()
    pictures = [
        e for e in entries if isinstance(e, Picture) and e.path.encode(errors="replace") in tested
    ]
    return list(pictures if len(pictures) >= 50 else entries)

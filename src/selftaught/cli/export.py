"""`selftaught export`: writing a model as one ONNX file."""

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
    """Write the ONNX file, but only if it agrees with the model on some sample images."""
    if file.suffix.lower() != ".onnx":
        raise UserError(f"{file}: is the file to write, so end its name with .onnx.")
    loaded = chosen_model(model, None, None)
    every_page = loaded.view.page == EVERY_PAGE
    if check_on:
        entries = open_source(check_on, with_labels=False, every_page=every_page).entries
    else:
        entries = _project_images()
    given = samples(entries, loaded)
    size = as_given(given[0], loaded).shape[1:3]
    if loaded.predictor.onnx_grid(size, loaded.view.detail):
        given = [sample for sample in given if as_given(sample, loaded).shape[1:3] == size]
        print(
            f"The file takes only pictures of {size[1]}×{size[0]}, and rescales none. For another "
            "size, give such pictures with --check-on DIR."
        )
    content = onnx_file(loaded, size)
    agreement = compared(content, loaded, given)
    print(agreement)
    if not agreement.is_enough:
        cause = ""
        if loaded.view.prepare == "digit":
            cause = "prepare: digit is not in it, and these images may need it. "
        raise UserError(
            f"{file}: is not written, as it would answer differently. {cause}Use `selftaught "
            "predict`."
        )
    with atomic_path(file) as partial:
        partial.write_bytes(content)
    print(f"Wrote {file} ({len(content) / 1e6:,.0f} MB).")
    if loaded.view.prepare == "digit":
        print("prepare: digit is not in it, so it takes only digits like MNIST's, at their size.")


def _project_images() -> list[Entry]:
    """Return the project's test pictures if there are enough, and otherwise its whole source."""
    if not is_project():
        raise UserError("There is no project here. Give images to check on with --check-on DIR.")
    entries = open_sources(project_params())[0].entries
    tested = set(load_arrays(paths.TEST)["names"].tolist()) if paths.TEST.exists() else set()
    pictures = [
        e for e in entries if isinstance(e, Picture) and e.path.encode(errors="replace") in tested
    ]
    return list(pictures if len(pictures) >= 50 else entries)

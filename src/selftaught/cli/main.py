"""Parsing the command line. Each command imports its own code, so that `predict` starts fast."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from glob import glob
from importlib import import_module
from pathlib import Path
from typing import Any

from selftaught import __version__
from selftaught.core import paths
from selftaught.core.errors import UserError, short_errors, shorten_early_errors, write_utf8
from selftaught.core.startup import begin_imports, end_imports


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # the shell leaves the ~ in --source=~/images


def _page(text: str) -> int | str:
    if text.lower() != "all" and not (text.isdecimal() and int(text)):
        raise ArgumentTypeError("give a page's number from 1, or all")
    return int(text) if text.isdecimal() else "all"


def _fps(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ArgumentTypeError("give a number over 0, such as 2 or 0.5")
    return float(text)


def _share(text: str) -> tuple[int, int]:
    number, _, total = text.partition("/")
    if not (number.isdecimal() and total.isdecimal() and 1 <= int(number) <= int(total) <= 1000):
        raise ArgumentTypeError("give your number and that of all who label, as in 2/3")
    return int(number), int(total)


SHARE_OPTION: dict[str, Any] = {
    "metavar": "K/N",
    "type": _share,
    "default": (1, 1),
    "help": "offer only part K of N, so that N people get different images",
}
MODEL_OPTION: dict[str, Any] = {"metavar": "FILE", "type": _path, "help": f"default: {paths.MODEL}"}
PAGES_OPTION: dict[str, Any] = {
    "metavar": "N|all",
    "type": _page,
    "help": "of a file that has several",
}
FPS_OPTION: dict[str, Any] = {
    "metavar": "N",
    "type": _fps,
    "help": "of a video: frames a second to take",
}
FORMATS = "csv", "metadata.csv", "metadata.jsonl", "label-studio", "coco"


def parser() -> ArgumentParser:
    """Return the parser of every command. An argument's name is that of its function's
    parameter."""
    top = ArgumentParser(
        "selftaught", description="Sort, inspect, count or outline images, from few labels."
    )
    top.add_argument("--version", action="version", version=f"selftaught {__version__}")
    commands = top.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, target: str, help: str, among: Any = commands) -> ArgumentParser:
        """Add a command. `target` is the module and function that it runs."""
        added: ArgumentParser = among.add_parser(name, help=help, description=help)
        added.set_defaults(target=target)
        return added

    add = command("init", "project.setup.init.create_project", "create a project").add_argument
    add("folder", metavar="DIR", type=_path)
    add("--source", metavar="PATH", type=_path, help="images, labeled or not (default: MNIST)")
    add("--unlabeled", metavar="PATH", type=_path, help="more images to learn features from")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--labels", metavar="FILE", type=_path, help="labels to import, from any tool", **repeated)
    add("--exclude", metavar="PATTERN", help="files to leave out, such as '*_mask.png'", **repeated)
    add("--backbone", metavar="NAME", help="a DINOv2 model or its folder; none learns from pixels")
    add("--preset", metavar="NAME", help="see `selftaught preset`")
    add("--normal", dest="normal_class", metavar="CLASS", help="inspect: the class of good parts")
    add("--count", action="store_true", default=None, help="count things, from a click on each")
    add("--outline", action="store_true", default=None, help="outline things, and measure them")
    add("--class-folders", metavar="NAME", nargs="*", help="the folders that are classes")
    add("--group-by", metavar="REGEX", help="its bracket finds a thing's name in a file's")
    add("--pages", **PAGES_OPTION)
    add("--fps", **FPS_OPTION)
    _import_options(add)

    add = command("label", "web.command.label", "label images in the browser").add_argument
    add("--port", metavar="N", type=int, help="default: a free one")
    add("--no-browser", action="store_true", help="only print the page's address")
    add("--share", **SHARE_OPTION)

    suggest = command("suggest", "cli.active_learning.suggest", "write what to label next, as CSV")
    suggest.add_argument(
        "-n", dest="count", metavar="N", type=int, default=20, help="default: %(default)s"
    )
    suggest.add_argument("--share", **SHARE_OPTION)
    oddest = command("oddest", "cli.active_learning.oddest", "write the oddest images as CSV")
    oddest.add_argument(
        "-n", dest="count", metavar="N", type=int, default=20, help="default: %(default)s"
    )
    suspects = command(
        "suspects", "cli.active_learning.suspects", "write the doubted labels as CSV"
    )
    suspects.add_argument("--maps", metavar="DIR", type=_path, help="draw the odd good parts")

    actions = command("labels", "", "import, export or repair labels").add_subparsers(
        metavar="ACTION", required=True
    )
    add = command(
        "import", "cli.labels.import_labels", "add another tool's labels", actions
    ).add_argument
    add("files", metavar="FILE", type=_path, nargs="+", help="a file, or a folder of them")
    add("--overwrite", action="store_true", help="replace the labels that conflict")
    _import_options(add)
    add = command(
        "export", "cli.labels.export_labels", "write them for another tool", actions
    ).add_argument
    add("--format", choices=FORMATS, default="csv", help="default: %(default)s")
    add("--guesses", action="store_true", help="the model's, for the unlabeled training images")
    command("restore", "cli.labels.restore", "put back labels that are gone", actions)
    command("forget", "cli.labels.forget", "accept that those labels are gone", actions)
    for name, help in (
        ("edited", "say that changed files keep their labels, marks and groups"),
        ("replaced", "say that changed files are other pictures"),
    ):
        add = command(name, f"cli.labels.{name}", help, actions).add_argument
        add("files", metavar="FILE", nargs="*", help="default: all that `dvc repro` asks about")

    predict = command("predict", "cli.predict.predict", "write each image's answer as CSV")
    add = predict.add_mutually_exclusive_group().add_argument
    add("--details", action="store_true", help="add the runner-up, the place and the reason")
    add("--scores", action="store_true", help="write a probability for each class instead")
    predict.add_argument("--maps", metavar="DIR", type=_path, help="also draw where it is")
    predict.add_argument("--masks", metavar="DIR", type=_path, help="also save the outlines")
    sort = command("sort", "cli.sort.sort", "copy images into a folder a class")
    serve = command("serve", "cli.serve.serve", "answer images that are sent by HTTP")
    for add in (predict.add_argument, sort.add_argument):
        add("images", metavar="PATH", type=_path, nargs="+", help="files or folders")
    test = command("test", "cli.test.test", "score a model on labeled images")
    add = test.add_argument
    add("images", metavar="PATH", type=_path, help="a folder for each class, or any with --labels")
    add("--labels", metavar="FILE", type=_path, help="from any tool")
    _import_options(add)
    test.set_defaults(skip_unmatched=True)  # a table often covers more pictures than are tested
    add("--json", action="store_true", help="write every figure")
    for reading_command in (predict, sort, test):
        reading_command.add_argument("--fps", **FPS_OPTION)
    for model_command in (predict, sort, serve, test):
        add = model_command.add_argument
        add("--model", **MODEL_OPTION)
        add("--pages", **PAGES_OPTION)
        add(
            "--provider",
            metavar="NAME",
            help="run the backbone on CUDA, CoreML, DirectML or OpenVINO",
        )
    serve.add_argument(
        "--host", default="127.0.0.1", help="default: %(default)s, this machine only"
    )
    serve.add_argument("--port", metavar="N", type=int, default=8643, help="default: %(default)s")
    serve.add_argument("--record", metavar="FILE", type=_path, help="append a row for each picture")
    add = sort.add_argument
    add("--into", metavar="DIR", type=_path, required=True)
    unsure = "a less confident guess goes to _unsure (default: %(default)s)"
    add("--min-confidence", metavar="P", type=float, default=0.6, help=unsure)
    add("--link", action="store_true", help="make symbolic links instead of copies")
    add = sort.add_mutually_exclusive_group().add_argument
    add("--dry-run", action="store_true", help="only write file,destination as CSV")
    add("--watch", action="store_true", help="go on with new files as they arrive")

    add = command("export", "cli.export.export", "write the model as one ONNX file").add_argument
    add("file", metavar="FILE", type=_path)
    add("--model", **MODEL_OPTION)
    add("--check-on", metavar="DIR", type=_path, help="default: the project's images")
    add = command("report", "cli.report.report", "write the results as one page").add_argument
    default = "default: report.html, or record.html with --record"
    add("file", metavar="FILE", type=_path, nargs="?", help=default)
    add("--record", metavar="FILE", type=_path, help="sum up this record of sort or serve instead")

    compare = command("compare", "cli.compare.compare", "compare today's model with an older")
    compare.add_argument("revision", metavar="REV", help="a commit, tag or experiment")

    add = command(
        "preset", "project.setup.presets.preset", "rewrite params.yaml, or list the presets"
    ).add_argument
    add("name", metavar="NAME", nargs="?")

    add = command(
        "locate", "project.setup.locate.locate", "say where you keep the images"
    ).add_argument
    add("place", metavar="PATH", type=_path)
    add("--unlabeled", action="store_true", help="those of unlabeled_source")

    command(
        "upgrade", "project.setup.upgrade.upgrade", "move the project to the installed selftaught"
    )
    return top


def _import_options(add: Callable[..., object]) -> None:
    """Add an option for each field of `io.annotations.statements.ImportOptions`."""
    add("--several-labels", action=BooleanOptionalAction, help="an image may have several classes")
    add("--file-column", metavar="NAME", help="the column that names the images")
    add("--label-column", metavar="NAME", help="the column that holds the true labels")
    add("--na", choices=("class", "missing"), help="what NA, or an image without a class, means")
    add("--skip-unmatched", action="store_true", help="leave out unmatched or disputed rows")


def _run(module: str, function: str, arguments: dict[str, Any]) -> None:
    try:
        begin_imports()
        try:
            command = getattr(import_module(f"selftaught.{module}"), function)
        finally:
            end_imports()
        command(**arguments)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This command needs {error.name}, which is not installed. Install selftaught in full."
        ) from None


def _expanded(given: Path | str) -> list[Path | str]:
    """The shells of Windows leave a pattern such as *.png to the program."""
    if not isinstance(given, Path) or os.path.lexists(given):
        return [given]
    pattern = str(given).replace("[", "[[]")  # a bracket names a page or a frame
    return [*map(Path, sorted(glob(pattern)))] or [given]


def main() -> None:
    """Run the command that the arguments name, with short errors in place of tracebacks."""
    shorten_early_errors()
    arguments = vars(parser().parse_args())
    write_utf8()
    for name in ("images", "files"):
        if isinstance(arguments.get(name), list):
            arguments[name] = [found for given in arguments[name] for found in _expanded(given)]
    module, function = arguments.pop("target").rsplit(".", 1)
    with short_errors():
        try:
            _run(module, function, arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # as in `| head`: the reader has all that it wants
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

"""Parsing the command line. Each command imports its own code, so that `predict` starts fast."""

import io
import os
import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path
from typing import Any

from selftaught import __version__
from selftaught.cli.versions import notice
from selftaught.core.errors import short_errors, shorten_early_errors
from selftaught.project import paths


def parser() -> ArgumentParser:
    top = ArgumentParser("selftaught", description="Classify images with few labels.")
    top.add_argument("--version", action="version", version=f"selftaught {__version__}")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, home: str, help: str) -> ArgumentParser:
        """`home` is the module and function that it runs."""
        added = commands.add_parser(name, help=help, description=help)
        added.set_defaults(home=home)
        return added

    add = command("init", "init.create_project", "create a project").add_argument
    add("folder", metavar="DIR", type=_path)
    add("--source", metavar="PATH", type=_path, help="images, labeled or not (default: MNIST)")
    add("--unlabeled", metavar="PATH", type=_path, help="more images to learn features from")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--labels", metavar="FILE", type=_path, help="a CSV table of labels to import", **repeated)
    add("--exclude", metavar="PATTERN", help="files to leave out, such as '*_mask.png'", **repeated)
    add("--backbone", metavar="NAME", help="a DINOv2 model or its folder; none learns from pixels")
    add("--preset", metavar="NAME", help="see `selftaught preset`")

    add = command("label", "label.label", "label images in the browser").add_argument
    add("--port", metavar="N", type=int, help="default: a free one")
    add("--no-browser", action="store_true", help="only print the page's address")

    add = command("suggest", "advice.suggest", "write what to label next, as CSV").add_argument
    add("-n", dest="count", metavar="N", type=int, default=20, help="default: %(default)s")
    command("suspects", "advice.suspects", "write the doubted labels as CSV, worst first")

    predict = command("predict", "predict.predict", "write file,label,confidence as CSV")
    predict.add_argument("--details", action="store_true", help="add the runner-up and unfamiliar")
    sort = command("sort", "sort.sort", "copy images into a folder a class")
    for add in (predict.add_argument, sort.add_argument):
        add("images", metavar="PATH", type=_path, nargs="+", help="files or folders")
        add("--model", metavar="FILE", type=_path, default=paths.MODEL, help="default: %(default)s")
    add = sort.add_argument
    add("--into", metavar="DIR", type=_path, required=True)
    unsure = "a less confident guess goes to _unsure (default: %(default)s)"
    add("--min-confidence", metavar="P", type=float, default=0.6, help=unsure)
    add("--link", action="store_true", help="make symbolic links instead of copies")
    add("--dry-run", action="store_true", help="only write file,destination as CSV")

    add = command("compare", "compare.compare", "compare today's model with an older").add_argument
    add("revision", metavar="REV", help="a commit, tag or experiment")

    add = command(
        "preset", "presets.preset", "rewrite params.yaml, or list the presets"
    ).add_argument
    add("name", metavar="NAME", nargs="?")

    command("upgrade", "upgrade.upgrade", "bring the project's own code up to date")
    return top


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # the shell leaves the ~ in --source=~/images


def main() -> None:
    shorten_early_errors()
    arguments = vars(parser().parse_args())
    if isinstance(sys.stdout, io.TextIOWrapper):  # file and class names are any text
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    module, function = arguments.pop("home").split(".")
    with short_errors():
        if arguments.pop("command") in ("predict", "preset", "sort"):  # the others stop, or fit
            notice()
        try:
            getattr(import_module(f"selftaught.cli.{module}"), function)(**arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # as in `| head`: the reader has all that it wants
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

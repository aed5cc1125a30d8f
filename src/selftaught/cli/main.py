"""Parsing the command line. Each command imports its own code, so that `predict` starts fast."""

import io
import os
import sys
from argparse import ArgumentParser
from pathlib import Path

from selftaught.core.errors import short_errors
from selftaught.project import paths


def parser() -> ArgumentParser:
    top = ArgumentParser("selftaught", description="Classify images with few labels.")
    commands = top.add_subparsers(dest="command", required=True)

    init = commands.add_parser("init", help="create a project, ready for `dvc repro`")
    init.add_argument("folder", metavar="DIR", type=_path)
    init.add_argument(
        "--source", metavar="PATH", type=_path, help="labeled images (default: MNIST)"
    )
    init.add_argument(
        "--unlabeled", metavar="PATH", type=_path, help="images to learn features from"
    )
    init.add_argument("--preset", metavar="NAME", help="see `selftaught preset`")

    preset = commands.add_parser("preset", help="rewrite params.yaml, or list the presets")
    preset.add_argument("name", metavar="NAME", nargs="?")

    predict = commands.add_parser("predict", help="write file,label,confidence as CSV")
    predict.add_argument("images", metavar="PATH", type=_path, nargs="+", help="files or folders")
    predict.add_argument(
        "--model", metavar="FILE", type=_path, default=paths.MODEL, help="default: %(default)s"
    )
    return top


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # the shell leaves the ~ in --source=~/images


def main() -> None:
    arguments = parser().parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):  # file and class names are any text
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with short_errors():
        if arguments.command == "init":
            from selftaught.cli.init import create_project

            create_project(
                arguments.folder, arguments.source, arguments.unlabeled, arguments.preset
            )
        elif arguments.command == "preset":
            from selftaught.cli.presets import apply_preset, list_presets

            if arguments.name is None:
                list_presets()
            else:
                apply_preset(arguments.name)
        else:
            from selftaught.cli.predict import predict

            predict(arguments.images, arguments.model)

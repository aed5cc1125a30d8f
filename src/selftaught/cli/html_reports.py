"""Reports: pages that are one file each, work offline, and print well."""

from collections.abc import Callable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from selftaught import __version__
from selftaught.core.storage import save_text

PLAIN = {"_odd": "an unknown defect", "_none": "nothing"}


def save_html_report(
    file: Path, template: str, percent: Callable[[float], str] = str, **values: object
) -> None:
    loader = FileSystemLoader(Path(__file__).parent)
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters |= {"percent": percent, "count": lambda number: f"{int(number):,}"}
    pages.globals |= {"version": __version__, "plain": lambda label: PLAIN.get(label, label)}
    save_text(file, pages.get_template(template).render(values))
    print(f"Wrote {file}")

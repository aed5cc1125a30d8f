"""Reports: pages that are one file each, work offline, and print well."""

from collections.abc import Callable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from selftaught import __version__
from selftaught.core.storage import save_text

PLAIN_LABELS = {"_odd": "an unknown defect", "_none": "nothing"}


def save_html_report(
    file: Path, template: str, percent: Callable[[float], str] = str, **values: object
) -> None:
    """Fill a template of this folder with `values`, and save it. `percent` formats a share."""
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"percent": percent, "count": lambda number: f"{int(number):,}"}
    environment.globals |= {
        "version": __version__,
        "plain": lambda label: PLAIN_LABELS.get(label, label),
    }
    save_text(file, environment.get_template(template).render(values))
    print(f"Wrote {file}")

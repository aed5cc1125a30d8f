"""Writing values into params.yaml, with its comments and order kept."""

import json
from collections.abc import Mapping
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from selftaught.pipeline.presets import Values
from selftaught.project.setup.template import TEMPLATE


def shown(values: Mapping[str, Any], key: str) -> str:
    """Return a parameter's value as a message shows it."""
    value = values.get(key, "(absent)")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def rewritten(path: Path, values: Values) -> str:
    """Return the file's text with just these keys. A new one gets the template's comment."""
    yaml = YAML()
    yaml.width = 4096
    yaml.preserve_quotes = True
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    document = yaml.load(path)
    template = yaml.load(TEMPLATE / "params.yaml")
    for key in [key for key in document if key not in values]:
        _remove(document, key)
    for key, value in values.items():
        is_new = key not in document
        if is_new or document[key] != value:
            document[key] = CommentedSeq(value) if isinstance(value, list) else value
            if isinstance(value, list):
                document[key].fa.set_flow_style()
            shipped = _comment(template, key)
            remark = shipped.value.partition("\n")[0] if shipped else ""
            if is_new and remark and not document.fa.flow_style():
                document.yaml_add_eol_comment(remark, key)
            if comment := _comment(document, key):
                comment.column = len(f"{key}: {shown(values, key)}  ")
    text = StringIO()
    yaml.dump(document, text)
    return text.getvalue()


def _comment(document: Any, key: str) -> Any:
    """Return the rest of a key's line, and the comment lines below it."""
    return document.ca.items[key][2] if key in document.ca.items else None


def _remove(document: Any, key: str) -> None:
    """Remove a key. The comments below its line pass to the key above."""
    keys = list(document)
    comment = _comment(document, key)
    below = comment.value.partition("\n")[2] if comment else ""
    if below and keys[0] != key:
        above = keys[keys.index(key) - 1]
        own = _comment(document, above)
        comment.value = (own.value if own else "\n") + below
        comment.column = own.column if own else 0
        document.ca.items[above] = [None, None, comment, None]
    del document[key]

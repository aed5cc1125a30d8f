"""Writing values into params.yaml, with its comments and order kept."""

import json
from collections.abc import Mapping
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

from selftaught.project.setup.template import TEMPLATE

Values = dict[str, Any]


def shown(values: Mapping[str, Any], key: str) -> str:
    value = values.get(key, "(absent)")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def rewritten(path: Path, values: Values) -> str:
    """The file's text with just these keys. A new one gets its comment from the template."""
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    document, template = yaml.load(path), yaml.load(TEMPLATE / "params.yaml")
    for key in [key for key in document if key not in values]:
        _remove(document, key)
    for key, value in values.items():
        is_new = key not in document
        if is_new or document[key] != value:
            document[key] = CommentedSeq(value) if isinstance(value, list) else value
            if isinstance(value, list):
                document[key].fa.set_flow_style()
            remark = (
                comment.value.partition("\n")[0] if (comment := _comment(template, key)) else ""
            )
            if is_new and remark and not document.fa.flow_style():
                document.yaml_add_eol_comment(remark, key)
            if comment := _comment(document, key):
                comment.column = len(f"{key}: {shown(values, key)}  ")
    text = StringIO()
    yaml.dump(document, text)
    return text.getvalue()


def _comment(document: Any, key: str) -> Any:
    """The rest of a key's line, and the comment lines below it."""
    return document.ca.items[key][2] if key in document.ca.items else None


def _remove(document: Any, key: str) -> None:
    """The comments below its line pass to the key above."""
    keys, comment = list(document), _comment(document, key)
    if comment and (below := comment.value.partition("\n")[2]) and keys[0] != key:
        above = keys[keys.index(key) - 1]
        own = _comment(document, above)
        comment.value, comment.column = (
            (own.value if own else "\n") + below,
            own.column if own else 0,
        )
        document.ca.items[above] = [None, None, comment, None]
    del document[key]

"""Self-taught learning: a sparse autoencoder's features, and a softmax classifier on them.

Public: `fit`, `load_model`, `check_gradient` and the module `estimators`.
The rest may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

import selftaught.core.cpu  # noqa: F401  # before NumPy, whose threads it limits

if TYPE_CHECKING:
    from selftaught.api import fit
    from selftaught.inference.model import load_model
    from selftaught.method.gradient_check import check_gradient

__version__ = "0.5.0"
__all__ = ["check_gradient", "fit", "load_model"]
_HOMES = {
    "check_gradient": "selftaught.method.gradient_check",
    "fit": "selftaught.api",
    "load_model": "selftaught.inference.model",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that a stage loads only the code that it runs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'selftaught' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    """List the public names too, so that a notebook can complete them."""
    return sorted({*globals(), *__all__})

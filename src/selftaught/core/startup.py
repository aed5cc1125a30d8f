"""Starting quickly. The garbage collector would go through the modules' objects again and again
while they are imported, and once more at the end, which takes a third of a short command."""

import gc


def begin_imports() -> None:
    """Pause the garbage collector until `end_imports`."""
    gc.disable()


def end_imports() -> None:
    """Resume the garbage collector, for the objects that are made from now on."""
    gc.freeze()
    gc.enable()

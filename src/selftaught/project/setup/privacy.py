"""What of a project may go to Git and to a DVC remote. People's images are often confidential.

Both lists name what may leave, so a new output, plot or folder stays at home until it is added.
"""

import re
from pathlib import Path

from selftaught.core import paths

# The model, and what `compare` reads of an earlier run.
PUSHED = (paths.MODEL, paths.TRAIN, paths.CATALOG, paths.IDS)
FIGURES = (".csv", ".json")
COMMITTED = """\
# Git takes only what is named with a !, so that `git add .` commits none of your pictures.
# To commit a folder of your own, add a line such as !/notes/ at the end.
/?*
!/.git?*
!/.dvc/
!/.dvcignore
!/*.dvc
!/*.lock
!/*.md
!/*.py
!/*.yaml
!/stages/
/stages/?*
!/stages/*.py
!/metrics/
/metrics/?*
!/metrics/*.json
!/plots/
/plots/?*
!/plots/*.csv
!/data/
/data/sources/?*
"""
SHIPPED = (paths.MNIST, paths.FASHION, paths.PHOTOS, paths.NO_SOURCE)
OUTPUTS = re.compile(r"(?m)^    (?:outs|metrics|plots):\n(?: {6}.*\n)+")
OUTPUT = re.compile(r"(?m)^( {6}- )([^\s:]+).*")


def private_ignores(repository: str) -> str:
    """Return a project's .gitignore, from the repository's."""
    return COMMITTED + "".join(f"!/{source}/\n" for source in SHIPPED) + f"\n{repository}"


def private_pipeline(repository: str) -> str:
    """Return a project's dvc.yaml, from the repository's, with `push: false` on what stays at home.

    Those outputs are cached, so that each experiment has its own.
    """

    def output(line: re.Match[str]) -> str:
        path = Path(line[2])
        may_leave = path in PUSHED or path.suffix in FIGURES
        return line[0] if may_leave else f"{line[1]}{line[2]}: {{push: false}}"

    return OUTPUTS.sub(lambda section: OUTPUT.sub(output, section[0]), repository)

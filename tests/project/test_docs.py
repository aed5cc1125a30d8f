"""The commands that the README and the walkthrough show run as they are typed."""

import re
from urllib.request import urlopen

import numpy as np
import pytest
from PIL import Image

from selftaught.core import paths
from tests.helpers import QUICK, needs_sh
from tests.support.project import ROOT, Project, labelling_page

SHOWN = re.compile(r"(?m)^    (?:\$ )?((?:selftaught|dvc|git|cd) .*?)(?: +#.*)?$")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def shown(page, heading=""):
    """On the page, or in one of its sections."""
    text = (ROOT / page).read_text("utf-8")
    return SHOWN.findall(text.split(f"## {heading}")[1].split("\n## ")[0] if heading else text)


def follow(commands, here, home):
    """In place of a person at the page, the digits' names give their labels."""
    for command in commands:
        if command == "selftaught label":
            with labelling_page(here, fresh=True) as (address, _), urlopen(address) as page:
                assert page.status == 200
            rows = (f"{p.name},{p.stem[-1]}\n" for p in sorted((home / "pile").iterdir())[:60])
            (here / paths.LABELS).write_text("file,label\n" + "".join(rows))
            continue
        said = here.run("sh", "-c", f"{command} && pwd", HOME=str(home)).stdout
        if (there := Project(said.splitlines()[-1])).root != here.root:
            here = there.set(**QUICK, patch_count=2000, landmarks=0)


@pytest.mark.slow
@pytest.mark.parametrize("where", [("README.md", "Sort your own images"), ("docs/walkthrough.md",)])
@needs_sh
def test_a_pile_is_sorted(where, mnist, tmp_path):
    (tmp_path / "pile").mkdir()
    for place in np.flatnonzero(mnist[1] < 2)[:80]:
        Image.fromarray(mnist[0][place]).save(tmp_path / f"pile/{place:03}-{mnist[1][place]}.png")
    follow(shown(*where), Project(tmp_path), tmp_path)
    copies = list(tmp_path.glob("sorted/*/*.png"))
    assert len(copies) == 80 and sum(p.parent.name == p.stem[-1] for p in copies) > 70


@pytest.mark.slow
@needs_sh
def test_the_students_commands(new_project, tmp_path):
    commands, project = shown("README.md", "Study the method"), new_project()
    assert commands[:3] == ["dvc repro", "dvc exp run -S beta=5", "dvc metrics diff"]
    project.commit("Few images")  # which the commands go back to
    follow(commands, project, tmp_path)
    assert "beta: 3" in (project / paths.PARAMS).read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8")) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

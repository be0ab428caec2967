"""The commands and the Python that the manual shows are run as they stand."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_does_what_it_says(run, page):
    shutil.copytree(ROOT / "specs", "specs")
    for line in re.findall(r"^\$ nnbuild (.*)", "".join(blocks(page, "console")), re.MULTILINE):
        outcome = run(*shlex.split(line, comments=True))
        expected = re.search(r"# exits (\d)", line)
        assert outcome.status == (int(expected[1]) if expected else 0), (line, outcome.err)
    namespace = {}
    for code in blocks(page, "python"):
        if "torch" not in code:  # PyTorch is too large to install for this
            exec(code, namespace)
    for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text()):
        assert (page.parent / link).exists(), link

import re

import pytest
from helpers import ROOT, command

import raystab


@pytest.mark.system
@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/tutorial.md"])
def test_the_examples_run(page, database):
    blocks = re.findall(r"(?s)```(python|sh)\n(.*?)```", (ROOT / page).read_text())
    assert blocks
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            done = command(*code.split()[1:])
            assert done.returncode == 0, done.stdout + done.stderr


def test_every_key_is_documented():
    text = (ROOT / "docs" / "configuration.md").read_text()
    assert [key for key in raystab.Config().flat() if f"`{key}`" not in text] == []


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"

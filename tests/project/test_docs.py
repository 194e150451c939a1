"""The docs are current and hang together. test_examples.py runs their commands."""

import re
import subprocess
import sys

import pytest
from harness import PROGRAM, ROOT, ask

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """The file and the anchor of each link inside the project."""
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """Those that GitHub gives the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_generated_pages_are_current():
    subprocess.run([sys.executable, ROOT / "docs" / "generate.py", "--check", PROGRAM], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert not set(pages) - {target for target, _ in links(readme)}


def test_every_command_has_its_json_keys():
    first_cells = re.findall(r"^(?:\| |## )([^|\n]*)", prose(ROOT / "docs" / "json.md"), re.M)
    described = set(re.findall(r"`([a-z-]+)[` ]", " ".join(first_cells)))
    assert not {command["name"] for command in ask(None, "help")[0]["commands"]} - described


def test_the_architecture_names_every_folder():
    rows = re.findall(r"^\| `.*", (ROOT / "docs" / "architecture.md").read_text(), re.M)

    def is_named(folder):
        in_its_parents_row = (f"`{folder.parent}/`", f"`{folder.name}/`")
        return any(f"`{folder}/`" in r or all(x in r for x in in_its_parents_row) for r in rows)

    sources = (path for top in ("engine", "views", "src") for path in (ROOT / top).rglob("*.[ch]"))
    assert not {
        str(x) for x in (path.parent.relative_to(ROOT) for path in sources) if not is_named(x)
    }


def test_the_manual_page_has_every_option():
    options = re.findall(r"--[a-z][-a-z]+", subprocess.check_output([PROGRAM, "--help"], text=True))
    page = (ROOT / "man" / "onnxview.1").read_text().replace(r"\-", "-")
    assert len(options) > 20
    assert not [option for option in options if option not in page]

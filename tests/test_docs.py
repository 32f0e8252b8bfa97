"""Every link and path in the README and the manual leads to a file, and to a heading in it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose_of(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose_of(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def broken_links(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        # A heading that stands twice would take the reader to the first, whichever was meant.
        return target.exists() and (not anchor or anchors_of(target).count(anchor) == 1)

    links = re.findall(r"\]\(([^)]+)\)", prose_of(page))
    return [link for link in links if "://" not in link and not resolves(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert broken_links(page) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_named_source_files_exist(page):
    folders = "api|benchmarks|deploy|examples|kernels|models|runtime|systemd|tests"
    paths = re.findall(rf"(?<![\w./-])(?:{folders})/[\w./*-]*\w", page.read_text("utf-8"))
    assert [path for path in paths if not any(ROOT.glob(path))] == []


def test_each_kind_of_broken_link_is_found(tmp_path):
    (tmp_path / "other.md").write_text("# The `jink` paper's Table 1\n## Twice\n## Twice\n```\n# Code\n```\n")
    sound = ["other.md", "other.md#the-jink-papers-table-1", "#top", "https://example.org/#x"]
    broken = ["gone.md", "gone.md#top", "#gone", "other.md#top", "other.md#twice", "other.md#code"]
    page = tmp_path / "page.md"
    page.write_text("# Top\n" + " ".join(f"[two\nlines]({link})" for link in sound + broken))
    assert broken_links(page) == broken

"""Every relative link in the manual, the changelog and the samples leads to a file, and to a heading in it."""

import pytest

from tests.docs import pages

LINKING = [*pages.PAGES, pages.ROOT / "CHANGELOG.md", *sorted(pages.ROOT.glob("samples/*/README.md"))]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or (target.is_file() and anchor in pages.anchors(target.read_text())))


@pytest.mark.parametrize("page", LINKING, ids=pages.name_of)
def test_links_resolve(page):
    assert [link for link in pages.links(page.read_text()) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    readme, *others = pages.PAGES
    listed = {pages.ROOT / link for link in pages.links(readme.read_text())}
    assert [pages.name_of(page) for page in others if page not in listed] == []

"""The README and the pages under doc/ lead to each other."""

import re

from harness import SOURCE

INDEX = SOURCE / "doc" / "README.md"
MANUAL = sorted((SOURCE / "doc").rglob("*.md"))


def anchors(page):
    """The fragment that GitHub gives each heading."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def relative_links(page):
    """The file and the fragment of each link. The fragment may be empty."""
    for link in re.findall(r"\]\(([^):]+)\)", page.read_text()):
        path, _, fragment = link.partition("#")
        yield (page.parent / path).resolve() if path else page, fragment


def test_every_relative_link_leads_to_a_file_and_a_heading():
    links = [(page, target, fragment) for page in [SOURCE / "README.md", *MANUAL]
             for target, fragment in relative_links(page)]
    assert len(links) > len(MANUAL)
    assert not [f"{page}: {target}#{fragment}" for page, target, fragment in links
                if not target.exists() or (fragment and fragment not in anchors(target))]


def test_the_index_lists_every_page():
    assert set(MANUAL) - {target for target, _ in relative_links(INDEX)} == {INDEX}

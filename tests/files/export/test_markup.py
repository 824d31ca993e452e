"""What needs no browser of the report in HTML and the flame graph in SVG."""

import re
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from harness import MS, run
from made_up import HOSTILE_NAMES, PAYLOAD, hostile_machine, waits_in
from stores import CALM, CONTENDED, STORE_1, ask


class Page(HTMLParser):
    """Every element must be closed, so a name that got in as markup would show."""

    def __init__(self, result):
        assert result.returncode == 0, result.stderr
        super().__init__()
        self.open, self.tags, self.text = [], Counter(), []
        self.feed(result.stdout)
        assert not self.open and self.tags["script"] == 1 and not self.tags["img"]

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        if tag not in ("meta", "link"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text.append(data)


def test_an_svg_is_well_formed_whatever_the_names(reader):
    names = [bytes([byte]) * 2 for byte in range(1, 256)]
    names += ["\uffff\ufffe", "é" * 1000, b"\x80" * 1000]
    result = reader.run(waits_in({(name,): MS for name in names}), "offcpu", "--format", "svg")
    listed = ElementTree.fromstring(result.stdout).find(".//*[@class='names']").text.split("\n")
    assert {"<<", "&&", r"\x01\x01", r"\xef\xbf\xbf\xef\xbf\xbe", "é" * 200 + "..."} < set(listed)
    assert len(listed) == len(names) + len(["all", "app", ""])


@pytest.mark.parametrize("grouping, kind", [("cgroup", "/cgroup"), ("object", "/path")])
def test_hostile_names_are_whole_cells(reader, grouping, kind):
    page = Page(reader.run(hostile_machine(), "offcpu", "--group-by", grouping, "--format", "html"))
    assert {kind + name + PAYLOAD for name in HOSTILE_NAMES.values()} < set(page.text)


def test_a_report_says_that_it_is_filtered_and_what_was_lost(reader):
    recording = hostile_machine()
    recording.note(101 * 10**9, 10, {1: 101 * 10**9, 2: 102 * 10**9, 3: 5, 11: 750 * MS})
    result = reader.run(recording, "offcpu", "--callstack-filter", "<!--", "--format", "html")
    text = Page(result).text
    assert "Only what passes this filter is counted: <!--" in text
    assert "offcpu lost 5 events, so its figures may be too low." in text
    assert any("only 62.5% of the time was traced" in each for each in text)


def test_each_row_of_the_demo_has_its_details():
    tags = Page(run("--demo", "--format", "html", "--entries", 3)).tags
    assert tags["tbody"] > 20 and tags["tr"] == 2 * tags["tbody"] + tags["table"]


def test_a_comparison_has_the_changes_of_its_text():
    arguments = ["diff", "-i", STORE_1, CALM, CONTENDED]
    changes = re.findall(r"^- (.*)", ask(*arguments).stdout, re.MULTILINE)
    assert changes and set(changes) < set(Page(ask(*arguments, "--format", "html")).text)
    assert ElementTree.fromstring(ask(*arguments, "--format", "svg").stdout).findall(
        ".//*[@class='frame more']")

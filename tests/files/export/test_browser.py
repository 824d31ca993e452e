"""The report in HTML and the flame graph in SVG, in a real browser."""

import base64

import pytest
from selenium.webdriver.common.keys import Keys

import stores
from browser import Browser, FlameGraph
from harness import IS_SANITIZED, MS, run, snapshots
from made_up import HOSTILE_NAMES, PAYLOAD, US, hostile_machine, lock_begin, lock_end, waits_in
from perfdata import Recording

STACKS = {("main", "serve", "read_request"): 500 * MS,
          ("main", "serve", "query", "read_reply"): 250 * MS,
          ("main", "flush", "read_back", "read_block"): 200 * MS,
          ("main", "flush", "sync"): 49_900 * US,
          ("main", "flush", "sync", "rare"): 100 * US}

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="the pages are the same in any build")


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium):
    """Every test also shows that its pages log nothing, and ask for nothing."""
    yield chromium
    chromium.allow_scripts(True)
    requests = {url for url in chromium.requests() if not url.startswith("data:")}
    assert chromium.console() == []
    assert requests and requests <= chromium.opened


def written(path, result):
    assert result.returncode == 0, result.stderr
    return path


@pytest.fixture
def write(reader, tmp_path):
    def write(recording, name, *arguments):
        return written(tmp_path / name, reader.run(recording, *arguments, "-o", tmp_path / name))

    return write


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "report.html"
    return written(path, run("--demo", "--idle", "show", "-o", path))


def column(browser, view, label, expression="textContent"):
    titles = browser.each(f"#view-{view} .rows thead tr > *")
    return browser.each(f"#view-{view} .rows tbody",
                        f"each.rows[0].cells[{titles.index(label)}].{expression}")


def test_the_report_says_what_json_does(browser, demo):
    (snapshot,), _ = snapshots("--demo")
    browser.open(demo)
    assert browser.find("h1").text == snapshot["verdict"]
    findings = snapshot["findings"]
    assert findings and browser.each(".finding .text") == [each["text"] for each in findings]
    assert browser.each(".finding .advice") == [
        f"Try: {each['advice']}" for each in findings if each["advice"]]
    assert browser.each(".finding .path b") == [
        hop["name"] for each in findings for hop in each["path"]]
    for view in ("lock", "offcpu", "kwork"):
        totals = browser.each(f"#view-{view} .rows tbody", "+each.rows[0].cells[1].dataset.value")
        assert totals == [row["total_ns"] for row in snapshot["views"][view]["rows"][:100]]
    for view in ("lock", "offcpu", "cpu"):
        root = browser.each(f"#view-{view} .tree")[0].split()
        assert int(root[3]) == snapshot["views"][view]["summary"]["total_ns"]
    assert "[running]" in browser.each("#view-wall .names")[0]


def test_tables_sort_by_value_and_not_by_text(browser, write):
    browser.open(write(waits_in(STACKS), "report.html", "offcpu"))
    total, where = (browser.find(f".rows th:{place}") for place in ("first-of-type", "last-child"))
    assert total.get_attribute("title")
    descending = ["500 ms", "250 ms", "200 ms", "49.9 ms", "100 us"]
    where.click()
    places = column(browser, "offcpu", where.text)
    assert places == ["rare", "read_block", "read_reply", "read_request", "sync"]
    total.click()
    assert column(browser, "offcpu", total.text) == descending
    total.send_keys(Keys.ENTER)
    assert column(browser, "offcpu", total.text) == descending[::-1]
    # A row's stack has moved with it, and shows on demand.
    assert not browser.find(".rows pre").is_displayed()
    browser.find(".rows tbody .number").click()
    assert browser.find(".rows pre").text.split()[::2] == [
        f"{name}+0x0" for name in ("rare", "sync", "flush", "main")]


@pytest.mark.parametrize("name", ["report.html", "flames.svg"])
def test_flame_graphs_zoom_and_search(browser, write, name):
    browser.open(write(waits_in(STACKS), name, "offcpu"))
    graph = FlameGraph(browser)
    whole = graph.widths()
    assert (whole["serve"], whole["query"]) == pytest.approx((75, 25), abs=0.1)
    assert "rare" not in whole and "serve (750 ms, 75.0%)" in graph.tooltips()
    # read_block is below another match, and so adds nothing.
    assert graph.search("READ") == "Matched: 950 ms, 95.0%"
    assert set(graph.widths(".match")) == {"read_request", "read_reply", "read_back", "read_block"}
    assert graph.search("/^r.*e$/") == "Matched: 100 us, 0.0%"
    assert graph.search("/(/").startswith("Invalid")
    assert graph.search("(") == "No frame matches."
    graph.click("flush")
    assert graph.widths() == pytest.approx(
        {"all": 100, "app": 100, "main": 100, "flush": 100, "read_back": 80, "read_block": 80,
         "sync": 20}, abs=0.1)
    graph.part("button").click()
    assert graph.widths() == pytest.approx(whole, abs=0.1)


def test_without_scripts_the_picture_is_the_same_and_rows_open(browser, write):
    path = write(waits_in(STACKS), "report.html", "offcpu")
    places = "[each.firstChild.textContent, each.x.baseVal.valueInSpecifiedUnits.toFixed(2)]"
    browser.open(path)
    with_scripts = browser.each(".frame", places)
    browser.allow_scripts(False)
    browser.open(path)
    assert not browser.each(".toolbar") and browser.each(".frame", places) == with_scripts
    browser.find(".rows summary").click()
    assert "read_request" in browser.find(".rows pre").text


def test_as_an_image_the_svg_has_its_frames_at_their_widths(browser, write, tmp_path):
    image = write(waits_in(STACKS), "flames.svg", "offcpu").read_bytes()
    page = tmp_path / "ticket.html"
    page.write_text(f'<img src="data:image/svg+xml;base64,{base64.b64encode(image).decode()}">')
    browser.open(page)
    coloured = browser.driver.execute_script("""
        const image = document.querySelector('img');
        const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext(
            '2d', {willReadFrequently: true});
        canvas.drawImage(image, 0, 0);
        return Array.from({length: image.naturalHeight}, (_, y) => {
            const bytes = canvas.getImageData(0, y, image.naturalWidth, 1).data;
            return bytes.filter((red, i) => i % 4 == 0 && red > bytes[i + 2] + 30).length;
        });""")
    # From the bottom, the rows that have frames wide enough to draw.
    widths = [100 * count / max(coloured) for count in coloured if count > 100]
    assert (widths[-1], widths[0]) == pytest.approx((45, 100), abs=1)


@pytest.mark.parametrize("name, arguments, kinds", [
    ("report.html", ["--group-by", "lock"], ["symbol", "/path", "lock"]),
    ("flames.svg", ["offcpu,lock"], ["symbol"]),
    ("cgroups.svg", ["offcpu", "--group-by", "cgroup"], ["/cgroup"])])
def test_hostile_names_stay_text(browser, write, name, arguments, kinds):
    path = write(hostile_machine(), name, *arguments)
    path.read_bytes().decode("utf-8")
    browser.open(path)
    graph = FlameGraph(browser, "#view-offcpu .flame" if name.endswith("html") else ".flame")
    assert graph.search("</script><b>") == "Matched: 900 ms, 14.3%"
    graph.click(f"symbol</script><b>{PAYLOAD}")
    text = browser.evaluate("document.documentElement.textContent")
    for shown in HOSTILE_NAMES.values():
        assert all(kind + shown + PAYLOAD in text for kind in kinds)
    if name.endswith("html"):
        assert "host" + PAYLOAD in browser.find("header").text
        assert any(PAYLOAD in each for each in browser.each(".finding .text"))
    assert browser.driver.title == "pxtop: perf.data"
    assert not browser.each("img, i, b:not(.finding b), parsererror, [onerror]")
    assert len(browser.each("script")) == 1


def test_the_policy_stops_markup_that_got_in(browser, write):
    path = write(waits_in(STACKS), "report.html")
    path.write_text(path.read_text().replace("<main>", PAYLOAD))
    browser.open(path)
    assert browser.driver.title == "pxtop: perf.data"
    assert any("Content Security Policy" in message for message in browser.console())
    browser.opened.add((path.parent / "x").as_uri())


def test_the_timeline_shows_when_it_happened(browser, write):
    recording = Recording()
    for second in range(121):
        lock_begin(recording, second * 10**6)
        lock_end(recording, second * 10**6 + (900_000 if second == 30 else 1000))
    browser.open(write(recording, "report.html", "lock"))
    bars = browser.each(".strip rect", "['height', 'x'].map(n => parseFloat(each.getAttribute(n)))")
    assert [x for height, x in bars if height > 5] == [pytest.approx(25, abs=0.1)]
    assert len(bars) > 100 and browser.find(".strip > span").text == "peak 0.90 threads"


def test_the_stalls_of_a_store_have_their_times(browser, tmp_path):
    path = tmp_path / "report.html"
    browser.open(written(path, stores.ask("-i", stores.STORE_1, "-o", path)))
    times = [each["time"] for stall in stores.stalls(stores.read(stores.STORE_1))
             for each in stall["times"]]
    listed = [text.split(",")[0] for text in browser.each(".finding details li")]
    assert times and set(times) <= set(listed)
    assert len(browser.each(".stalls rect")) == len(times)


def test_a_large_profile_stays_small_and_says_what_it_left_out(browser, write):
    stacks = {("main", f"part{n % 20}", f"unit{n % 400}", *(f"f{n // 400 + i}" for i in range(6))):
              10 * US + n for n in range(20_000)}
    path = write(waits_in(stacks), "report.html", "offcpu")
    assert path.stat().st_size < 3 << 20
    browser.open(path)
    graph = FlameGraph(browser)
    assert "first 100 of 20000 rows" in browser.find("#view-offcpu > p.note").text
    assert "or less are left out" in graph.part(".note").text
    assert len(browser.each(".frame")) < 5000
    share = sum(ns for stack, ns in stacks.items() if "part7" in stack) / sum(stacks.values())
    matched = graph.search("part7")
    assert matched.startswith("Matched at least:") and matched.endswith(f", {100 * share:.1f}%")
    graph.click("part7")
    graph.click("unit387")
    assert "f54" in graph.widths()


def test_a_narrow_dark_window_needs_no_scrolling_sideways(browser, demo):
    def emulate(width, scheme):
        browser.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 0, "deviceScaleFactor": 0, "mobile": False})
        browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    emulate(400, "dark")
    browser.open(demo)
    width = browser.evaluate("document.documentElement.scrollWidth")
    background = browser.evaluate("getComputedStyle(document.body).backgroundColor")
    emulate(0, "")
    assert width <= 400 and background == "rgb(20, 23, 28)"


@pytest.mark.parametrize("name", ["diff.html", "diff.svg"])
def test_a_comparison_colours_what_grew(browser, tmp_path, name):
    before, after, path = tmp_path / "before", tmp_path / "after", tmp_path / name
    before.write_bytes(waits_in({("same",): 200 * MS, (PAYLOAD,): 100 * MS}).file())
    after.write_bytes(waits_in({("same",): 200 * MS, (PAYLOAD,): 700 * MS}).file())
    browser.open(written(path, run("diff", before, after, "offcpu", "-o", path)))
    graph = FlameGraph(browser)
    assert f"{PAYLOAD} (100 ms before, 700 ms after)" in graph.tooltips(".frame.more")
    assert "same" in graph.widths(".frame.label")
    assert graph.search("same") == "Matched: 200 ms before, 200 ms after"
    assert not browser.each("img")

"""The flame graph, time travel, charts, the heat map, the mouse, colours and export."""

import csv
import json
import re
import shlex

import pytest

from harness import SOURCE, measure, needs_root, running, workload
from made_up import Reader, interrupt, lock_begin, lock_end
from perfdata import Recording

WHEEL_DOWN, DRAG = 65, 32


@pytest.fixture
def spiky(terminal, tmp_path):
    """Twenty minutes with a lock wait of 1 ms in each second, and one of 900 ms at 300 s."""
    recording = Recording()
    for second in range(1201):
        lock_begin(recording, second * 10**6)
        lock_end(recording, second * 10**6 + (900_000 if second == 304 else 1000))
    terminal.start("lock", "-i", Reader(tmp_path).save(recording))


def test_the_flame_graph_zooms_searches_and_inverts(terminal):
    total_ns, journal_ns = (measure("lock", "--demo", *options)[0]["summary"]["total_ns"]
                            for options in ([], ["-S", "journal_append"]))
    share = f"{100 * journal_ns / total_ns:.1f}%"
    terminal.resize(80, 30)
    terminal.start("lock", "--demo")
    terminal.press("f")
    terminal.shows(r"^▏cache_lookup(.|\n)*^▏worker.*\n▏all.*\n"
                   rf"{total_ns / 1e9:.2f} s, 100.0%: all")
    terminal.type("/journal_app\n")
    terminal.shows(f"'journal_app' matches {share}")
    terminal.press("n", "Enter")
    terminal.shows(rf"^\*journal_append(.|\n)*^[\d.]+ ms, {share}: journal_append")
    terminal.lacks("cache_lookup")
    terminal.press("Escape", "Escape", "r")
    terminal.shows(r"^Inverted(.|\n)*^▏all(.|\n)*^▏cache_lookup(.|\n)*^▏worker")
    terminal.press("Escape")
    terminal.shows(" by caller")


@needs_root
def test_the_flame_graph_is_live(terminal):
    terminal.resize(80, 40)
    terminal.start("offcpu", "--interval", 0.1, "--", *workload("sleeper", 10_000, 5000))
    terminal.press("f")
    first = terminal.shows(r"^▏take_nap(.|\n)*^(.*), 100.0%: all")[2]
    terminal.lacks(f"^{first}, 100")


def test_the_timeline_of_a_file_leads_to_its_spike(terminal, spiky):
    strip = terminal.shows(r"^lock +0.00 s (\S+) 20m00s")[1]
    assert strip.count("█") == 1 and abs(strip.index("█") / len(strip) - 0.25) < 0.03
    terminal.press("}")
    terminal.shows(r"10 waits, 909 ms.* at 5m10s")
    terminal.press("]")
    terminal.shows(r"10 waits, 10.0 ms.* at 5m20s")
    terminal.press("w", "w")
    terminal.shows(r"60 waits, 959 ms")
    terminal.press("[", "[")
    terminal.shows(r"60 waits, 60.\d ms.* at 5m00s")
    terminal.press("w")
    terminal.shows(r"1201 waits, 2.10 s")
    terminal.click("^lock .*(█)")
    terminal.shows(r"909 ms.* at 5m10s")


@needs_root
def test_a_past_window_stays_while_capture_goes_on_and_old_ticks_are_merged(terminal):
    terminal.resize(400, 24)
    with running(workload("crowd", 0, "early"), ready=True) as process:
        terminal.start("offcpu", "--interval", 0.05, "--window", "tick", "-p", process.pid)
        terminal.shows(r"^offcpu .*[▁-█]{5}")
        terminal.press("[", "[")
        terminal.shows("PAUSED at -0.")
        process.stdin.write("\n")
        process.stdin.flush()
        terminal.shows("PAUSED at -1.")
        assert "latecomer" not in terminal.text()
        terminal.press("Space", "w", "w", "w")
        terminal.shows(r"Window: everything")
        terminal.shows("latecomer")


def test_the_histogram_has_the_threshold_marked_beside_a_trend(terminal, spiky):
    terminal.resize(80, 30)
    terminal.shows(r"durations.*trend: peak 90.9 ms per second(.|\n)*▲1 ms")
    terminal.press("+", "+")
    terminal.shows("▲5 ms")
    terminal.resize(80, 60)
    terminal.press("Enter")
    terminal.shows(r" 1200 ■+\n(.*\n)*─+ threshold 5 ms\n(.*\n)*.* 1 ■\n")


@pytest.mark.parametrize("columns, legend", [(80, "A cell is 8 CPUs"), (160, "A cell is 4 CPUs")])
def test_the_heat_map_shows_one_busy_cpu_among_256(terminal, tmp_path, columns, legend):
    recording = Recording()
    for cpu in range(256):
        interrupt(recording, 0, 2000, b"nvme0", cpu=cpu)
        interrupt(recording, 3000, 100_000 if cpu == 200 else 3010, cpu=cpu)
    terminal.resize(columns, 24)
    terminal.start("kwork", "-i", Reader(tmp_path).save(recording))
    terminal.press("m")
    cells = terminal.shows(r"eth0 .*% +(·+█·+) +97% cpu 200 !")[1]
    assert cells.index("█") / len(cells) == 200 / 256
    terminal.shows(rf"nvme0 .*% +█+ +0% cpu 0\n(.|\n)*{legend}")


def test_the_mouse_picks_tabs_titles_and_rows_and_drags_the_slider(terminal):
    terminal.start("--demo")
    terminal.click("1 kwork")
    terminal.click("COUNT")
    terminal.shows(r"COUNT▼.*\n.*local_timer")
    terminal.click("COUNT")
    terminal.shows("COUNT▲")
    terminal.click("TOTAL")
    terminal.selects("local_timer")
    terminal.mouse(WHEEL_DOWN, 10, 10)
    terminal.selects("NET_RX")
    terminal.click("BLOCK")
    terminal.selects("BLOCK")
    x, y = terminal.place_of("●")
    terminal.mouse(0, x, y)
    terminal.mouse(DRAG, 0, y + 3)
    terminal.shows(r"\[●─+\]")
    terminal.mouse(DRAG, 79, y)
    terminal.shows(r"\[━+●\]")
    terminal.click("F10 Quit")
    terminal.shows("status 0")
    assert terminal.is_restored()


def test_the_filter_is_edited_in_the_middle(terminal):
    terminal.start("lock", "--demo")
    terminal.type("/é,jornal")
    terminal.press(*["Left"] * 4, "u", "Home", "DC", "DC", "End")
    terminal.shows(r"filter \[journal +\](.|\n)*journal_append")
    terminal.type(",x")
    terminal.press("C-w", "C-a", "Right", "C-k")
    terminal.shows(r"filter \[j +\]")


def test_an_empty_view_says_why(terminal):
    terminal.start("lock", "-i", SOURCE / "tests/recordings/format-1.data", "-Y", "rt-mutex")
    terminal.shows("No waits in this window, of those that the options choose")
    terminal.press("4")
    terminal.shows(r"c2c is unavailable(.|\n)*record")


@pytest.mark.parametrize("prefix, colours", [("", r"[34]8;5;\d+"), ("NO_COLOR=1", None),
                                             ("TERM=screen LC_ALL=C", r"[34][0-7]")])
def test_each_kind_of_terminal_gets_what_it_can_show(terminal, prefix, colours):
    terminal.start("kwork", "--demo", prefix=prefix)
    for key, sign in [("1", "long runs"), ("m", "BUSIEST"), ("5", "cache_lock"), ("f", "%: all")]:
        terminal.press(key)
        terminal.shows(sign)
        used = re.findall(r"[\[;]([34]8;5;\d+|[34][0-7])(?=[;m])", terminal.styled())
        assert bool(used) == bool(colours) and all(re.fullmatch(colours, code) for code in used)
        assert terminal.text().isascii() == ("LC_ALL" in prefix)


def test_e_exports_what_is_on_the_screen_and_replaces_nothing(terminal, tmp_path):
    terminal.start("lock", "--demo")
    terminal.type("/journal\ne")
    name = terminal.shows(r"Wrote (pxtop-lock-\S+\.csv)")[1]
    (row,) = csv.DictReader((tmp_path / name).open())
    summary = measure("lock", "--demo", "-S", "journal")[0]["summary"]
    assert int(row["total_ns"]) == summary["total_ns"]
    for notice in ("Wrote mine.json", "Cannot write mine.json: File exists"):
        terminal.press("E", "C-u")
        terminal.type("mine.json\n")
        terminal.shows(notice)
    assert len(json.loads((tmp_path / "mine.json").read_text())["views"]["lock"]["rows"]) == 1
    terminal.press("f", "e")
    assert "journal_append" in (tmp_path / terminal.shows(r"Wrote (\S+\.folded)")[1]).read_text()
    # A report has every view and the timeline, whichever is on the screen.
    for name, parts in (("mine.html", ['id="view-wall"', 'id="timeline"', 'counted: journal']),
                        ("mine.svg", [">lock: ", "journal_append"]),
                        ("mine.pftrace", ["About this trace", "journal_append"])):
        terminal.press("E", "C-u")
        terminal.type(f"{name}\n")
        terminal.shows(f"Wrote {name}")
        assert all(part.encode() in (tmp_path / name).read_bytes() for part in parts)


def test_the_configuration_is_read_however_it_was_saved_and_options_win(terminal, tmp_path):
    (tmp_path / "pxtop").mkdir()
    (tmp_path / "pxtop" / "config").write_bytes(
        "\ufeff View=LOCK \r\nTheme =\tMono\r\n\r\n[ Lock ] # mine\r\n"
        "Group-By = Lock\r\n COLUMNS = Max ,count\r\nsort=max".encode())
    terminal.start("--demo", prefix=f"XDG_CONFIG_HOME={tmp_path}")
    terminal.shows(r"by lock(.|\n)*^ +MAX▼ +COUNT +(?!TOTAL)")
    assert "38;5" not in terminal.styled()
    terminal.press("q")
    terminal.shows("status 0")
    terminal.start("lock", "--demo", "--group-by", "type", "--config", tmp_path / "pxtop/config")
    terminal.shows(r"by type(.|\n)*MAX▼")


@pytest.mark.parametrize("shell, setup", [
    ("bash --norc", ". {}/pxtop"),
    ("zsh -f", "fpath=({} $fpath); autoload compinit; compinit -uD")])
def test_a_real_shell_completes_views_options_and_values(terminal, shell, setup):
    terminal.type(f"HISTFILE= {shell}\n")
    terminal.type(setup.format(shlex.quote(f"{SOURCE}/data/completions")) + "; echo $((6*7))\n")
    terminal.shows("^42")
    terminal.type("pxtop offc\t")
    terminal.shows("pxtop offcpu")
    terminal.type(" --group-b\twak\t--format=pp\t")
    terminal.shows("pxtop offcpu +--group-by[ =]waker --format=pprof")

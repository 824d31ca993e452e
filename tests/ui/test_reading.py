"""What makes the screen easy to read: few columns, whole names, htop's keys, and what is hidden."""

import re

import pytest

from harness import measure
from made_up import Reader, lock_begin, lock_end
from perfdata import Recording


def titles(terminal):
    return re.split(r"[▼▲ ]{2,}|[▼▲]", terminal.shows(r"^.*[▼▲].*")[0].strip())


@pytest.mark.parametrize("view", ["kwork", "lock", "offcpu", "c2c", "threads", "cpu", "wall"])
def test_a_percentage_follows_the_time_and_help_explains_each_column(terminal, view):
    terminal.resize(250, 100)
    terminal.start(view, "--demo")
    terminal.shows(r"▼.*\n *~?[\d.]+ [num]?s +~?[\d.]+% ")
    wide = titles(terminal)
    assert len(wide) <= 10
    terminal.press("F1")
    for title in wide:
        terminal.shows(rf"^  {re.escape(title)}  +\S+ ")
    terminal.press("Escape")
    terminal.resize(40, 24)
    terminal.until(lambda: 2 <= len(titles(terminal)) < len(wide))
    assert titles(terminal)[0] == wide[0]


def test_htops_function_keys_work(terminal):
    terminal.resize(120, 30)
    terminal.start("lock", "--demo")
    terminal.press("F2")
    terminal.shows("P99 +MAX +ONGOING")
    terminal.press("F2", "F3")
    terminal.lacks("P99")
    terminal.type("JOURNAL\n")
    terminal.selects("journal_append")
    terminal.press("Escape", "F5")
    terminal.shows("^Flames by caller")
    terminal.press("F5", "F8")
    terminal.shows(r"\] 2 ms ")
    terminal.press("F7", "F7")
    terminal.shows(r"\] 500 us ")
    terminal.press("F9", "C-u")
    terminal.type("saved.json\n")
    terminal.shows("Wrote saved.json")
    terminal.press("F4")
    terminal.type("Journal\n")
    terminal.shows(r"CALLER *\n.*journal_append.*\n1 row\b")
    terminal.press("F10")
    terminal.shows("^status 0")


def test_the_selected_column_is_explained(terminal):
    terminal.start("lock", "--demo")
    terminal.press("F6", "F6")
    terminal.shows(r"COUNT▼(.|\n)*^COUNT: How many")
    terminal.press("F1")
    terminal.selects("COUNT +How many")
    terminal.press(">")
    terminal.selects("AVG +The mean")


def test_the_slider_and_the_filter_say_what_they_hide(terminal, tmp_path):
    recording = Recording()
    for index, microseconds in enumerate([100] * 7 + [3000] * 2):
        lock_begin(recording, index * 10_000)
        lock_end(recording, index * 10_000 + microseconds)
    terminal.start("lock", "-i", Reader(tmp_path).save(recording))
    terminal.shows(r"\] 1 ms lists 2 of 9 waits ")
    terminal.type("t50us\n")
    terminal.shows(r"\] 50 us lists 9 of 9 waits ")
    terminal.type("/nonesuch")
    terminal.shows(r"\] hides 6.70 ms\n(.|\n)*Nothing matches the filter, which hides 6.70 ms")


def test_filtered_threads_and_lines_below_the_threshold_are_counted(terminal):
    rows = measure("threads", "--demo", "--idle", "hide")[0]["rows"]
    others = sum(row["comm"] != "refresher" for row in rows)
    terminal.start("--demo")
    terminal.type("/refresher\n")
    terminal.shows(rf"hides {others} rows")
    terminal.press("Escape", "4")
    terminal.type("t100\n")
    terminal.shows(r"hides [1-9]\d* rows?(.|\n)*Every row is below the threshold")


@pytest.mark.parametrize("columns, shown", [
    (200, r"storage::engine::ShardedMap<std::vector<.*>::lookup_or_insert\+0x8"),
    (80, r" (\w+::)*ShardedMap::lookup_or_insert$"), (36, r" lookup_or_insert$")])
def test_a_functions_name_is_cut_last(terminal, tmp_path, columns, shown):
    recording, reader = Recording(), Reader(tmp_path)
    lock_begin(recording, 0)
    lock_end(recording, 5000)
    readable = "storage::engine::ShardedMap<std::vector<std::vector<int>>>::lookup_or_insert"
    reader.kallsyms.write_text(reader.kallsyms.read_text().replace("unix_stream_sendmsg", readable))
    terminal.resize(columns, 24)
    terminal.start("lock", "-i", reader.save(recording), "--kallsyms", reader.kallsyms)
    terminal.selects(shown.replace("$", " *$"))


def test_a_finding_has_its_advice_and_path_below(terminal):
    terminal.start("--demo")
    terminal.shows(r"^── finding.*\nTry: (.|\n)*cache_lock")
    terminal.shows(r"^F1 Help .*Enter Explain .*F10 Quit")


def test_a_prompt_keeps_to_its_view_and_a_search_says_what_it_found(terminal):
    terminal.start("lock", "--demo")
    terminal.press("t", "5", "Tab", "Tab", "F1", "Enter")
    terminal.shows(r"\[2 lock\](.|\n)*\] 5 ms ")
    terminal.press("F3")
    terminal.type("zzz\n")
    terminal.shows("No row has 'zzz'")
    terminal.press("F3")
    terminal.type("cache\n")
    terminal.shows("F3 finds the next 'cache'")

"""Which format a file's name chooses, and where a format that needs a file is refused."""

import os
import re

import pytest

from harness import one_message, run
from made_up import busy_machine, lock_begin, lock_end, waits_in

TEXT, JSON, HTML, SVG = rb"lock, over", rb'\{"schema"', rb"<!DOCTYPE html>", rb"<\?xml"


@pytest.mark.parametrize("name, arguments, start", [
    ("a.json", [], JSON), ("a.csv", [], rb"\w+,\w+,"), ("a.folded", [], rb"(seven|eight);"),
    ("a.pb.gz", [], rb"\x1f\x8b"), ("a.prom", [], rb"# HELP"), ("a.txt", [], TEXT),
    ("a.html", [], HTML), ("A.HTM", [], HTML), ("a.Svg", [], SVG),
    ("a.pftrace", [], rb"\n"), ("a.trace", [], rb"\n"),
    ("a.log", [], TEXT), ("html", [], TEXT), ("a.html.old", [], TEXT),
    ("a.html", ["--format", "text"], TEXT), ("a.txt", ["--format", "svg"], SVG),
    ("a.json", ["-x", ";"], rb"\w+;\w+;")])
def test_the_extension_chooses_the_format_unless_an_option_does(reader, name, arguments, start):
    path = reader.path.with_name(name)
    assert reader.run(busy_machine(1), "lock", *arguments, "-o", path).returncode == 0
    assert re.match(start, path.read_bytes())


def test_perfs_command_lines_keep_their_layout(reader):
    path = reader.path.with_name("a.html")
    reader.run(busy_machine(1), "lock", "contention", "--output", path)
    assert "contended" in path.read_text().splitlines()[0]


@pytest.mark.parametrize("form", ["html", "svg", "trace"])
def test_a_terminal_or_a_stream_of_intervals_is_refused(form):
    master, terminal = os.openpty()
    result = run("--demo", "--format", form, stdout=terminal)
    os.close(master)
    os.close(terminal)
    assert result.returncode == 2 and "Give -o a file, such as pxtop." in result.stderr
    one_message(run("--demo", "--format", form, "--interval", 1), 2, "holds one interval")


def test_each_interval_replaces_the_file(reader):
    path = reader.path.with_name("a.html")
    reader.run(busy_machine(), "lock", "--interval", 0.1, "--count", 3, "-o", path)
    page = path.read_text()
    assert page.count("<!DOCTYPE") == 1 and "20 waits, 40.0 ms" in page
    assert re.search(r'axis"><div><span>100\.200000<.*>100\.300000<', page)


@pytest.mark.parametrize("arguments, phrase", [
    (["record", "-o", "a.html", "--", "true"], "pxtop -i perf.data -o a.html"),
    (["watch", "--dir", "a", "--format", "html"], "watch writes text or json"),
    (["watch", "--dir", "a", "-o", "a.html"], "no effect on watch"),
    (["diff", "a", "b", "-o", "a.pftrace"], "diff writes text, json, csv, folded, html or svg")])
def test_commands_that_cannot_write_the_format_say_so(tmp_path, arguments, phrase):
    one_message(run(*arguments, cwd=tmp_path), 2, phrase)
    assert not list(tmp_path.iterdir())


def captions(result):
    return re.findall(r'class="caption"[^>]*>(\w+):', result.stdout)


def test_an_svg_has_each_view_that_is_named_or_else_the_fullest(reader):
    assert captions(run("--demo", "--format", "svg")) == ["wall"]
    assert captions(run("cpu,lock,kwork", "--demo", "--format", "svg")) == ["cpu", "lock", "kwork"]
    assert captions(reader.run(waits_in({("main",): 1000}), "--format", "svg")) == ["wall"]
    only_locks = busy_machine(0)
    lock_begin(only_locks, 0)
    lock_end(only_locks, 100)
    assert captions(reader.run(only_locks, "--format", "svg")) == ["lock"]

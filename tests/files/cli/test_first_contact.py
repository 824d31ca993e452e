"""The demo, the man page, the completions, suggestions and the configuration file."""

import os
import re
import shutil
import subprocess
import tempfile

import pytest

from harness import AS_NOBODY, ENVIRONMENT, PXTOP, SOURCE, json_lines, one_message, run

COMPLETIONS = SOURCE / "data" / "completions"
EXAMPLE = SOURCE / "data" / "config"


def options_by_word():
    """From the word that they must follow, or "", to the spellings of options."""
    sections = re.findall(r"^(?:Options|After (\w+).*):\n((?:  .*\n)+)", run("--help").stdout, re.M)
    assert len(sections) == 7
    return {word: re.findall(r"^  ((?:-\w, )?--[\w-]+)", lines, re.M) for word, lines in sections}


def bash_offers(*typed):
    script = f'. {COMPLETIONS}/pxtop; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _pxtop; ' \
        'echo "${COMPREPLY[@]}"'
    return subprocess.check_output(["bash", "-c", script, "-", "pxtop", *typed], text=True).split()


def test_the_demo_needs_no_privilege_and_has_a_finding_in_each_view():
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        command = [*AS_NOBODY * (os.geteuid() == 0), shutil.copy(PXTOP, directory), "--demo"]
        (snapshot,) = json_lines(subprocess.check_output([*command, "--format", "json"], cwd="/",
                                                         text=True, env=ENVIRONMENT))
    tops = {name: view["rows"][0] for name, view in snapshot["views"].items()}
    assert "NET_RX" in [row["name"] for row in snapshot["views"]["kwork"]["rows"][:3]]
    assert tops["cpu"]["where"].startswith("best_discount") and tops["c2c"]["sharing"] == "false"
    assert tops["lock"]["owner"]["comm"] == "refresher" and tops["threads"]["comm"] == "worker"
    assert {"lock", "c2c"} <= {finding["view"] for finding in snapshot["findings"]}


def test_the_demo_leads_from_the_lock_to_a_python_function_in_another_process():
    (snapshot,) = json_lines(run("--demo", "--format", "json").stdout)
    steady, stall = [finding for finding in snapshot["findings"] if finding["kind"] == "lock"]
    assert re.fullmatch(r"shop is held up by cache_lock, whose holder waits for pricing "
                        r"\(pid \d+\), which runs best_discount at pricing\.py:1[67]\.",
                        snapshot["verdict"])
    assert re.search("held by refresher .* in fetch_prices.* from pricing .* in best_discount at ",
                     steady["text"])
    # pricing's one sleep is a part of the cause, and does not make it a victim.
    assert "that held up 5 threads of shop for" in steady["text"]
    assert stall["time"] and "in load_exchange_rates at pricing.py:23" in stall["text"]
    for view, stack in (("cpu", "quote_prices;best_discount"), ("offcpu", "load_exchange_rates;"),
                        ("wall", "<module>;serve;")):
        assert stack in run(view, "--demo", "--format", "folded").stdout


def test_the_man_page_has_every_option_and_key():
    page = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", SOURCE / "doc/pxtop.1"],
                          capture_output=True, text=True, check=True)
    assert not page.stderr
    options, keys = page.stdout.split("\nKEYS\n")
    for spellings in options_by_word().values():
        for spelling in spellings:
            assert re.search(rf"^ {{7}}(-\w, )?{spelling}(?![\w-])", options, re.M), spelling
    labels = re.findall(r"^  (.{15}) ", run("--help").stdout.split("\nKeys:\n")[1], re.M)
    assert len(labels) > 25
    for label in labels:
        assert re.search(rf"^ {{7}}{re.escape(label.strip())}( |$)", keys, re.M), label


def test_both_completions_have_every_option():
    # In place of zsh's _arguments, one that prints what it is given.
    script = "_arguments() { print -l -- $@ }; words=(pxtop $1 -) CURRENT=3; " \
        f"() {{ . {COMPLETIONS}/_pxtop }}"
    for word, spellings in options_by_word().items():
        word = word or "offcpu"
        specifications = subprocess.check_output(["zsh", "-fc", script, "-", word], text=True)
        of_zsh = re.findall(r"^\*?(-[\w-]+)=?\[", specifications, re.M)
        of_bash = bash_offers(word, "--")
        for spelling in spellings:
            assert spelling.split(", ")[-1] in of_bash
            assert set(spelling.split(", ")) <= set(of_zsh)


@pytest.mark.parametrize("view", ["kwork", "lock", "offcpu", "c2c", "threads"])
def test_the_sort_keys_and_groupings_that_are_offered_exist(view):
    groupings = re.search(rf"^  {view} .*\n +grouped by (.*)", run("--help").stdout, re.M)[1]
    assert bash_offers(view, "--group-by", "") == groupings.split(", ")
    keys = bash_offers(view, "--sort", "")
    for first in range(0, len(keys), 4):
        result = run(view, "--demo", "--sort", ",".join(keys[first:first + 4]))
        assert keys and result.returncode == 0, result.stderr


@pytest.mark.parametrize("line, meant", [
    ("--intervall 1", "--interval"), ("lock --thresold 1ms", "--threshold"), ("ofcpu", "offcpu"),
    ("docter", "doctor"), ("lock --sort totl", "total"), ("lock --group-by onwer", "owner"),
    ("--format jsno", "json"), ("lock contention --entires 3", "--entries")])
def test_a_slip_gets_a_suggestion(line, meant):
    one_message(run(*line.split()), 2, f"did you mean {meant}?")


def with_configuration(directory, text, *arguments):
    (directory / "pxtop").mkdir(exist_ok=True)
    (directory / "pxtop" / "config").write_bytes(text.encode())
    return run(*arguments, env={**ENVIRONMENT, "XDG_CONFIG_HOME": str(directory)})


def test_every_line_of_the_example_is_valid_and_scripts_see_no_change(tmp_path):
    text = re.sub(r"^#(?!reasons)(?=\w)", "", EXAMPLE.read_text(), flags=re.M)
    text = text.replace("/usr/lib/debug", str(tmp_path))  # Not every machine has it.
    configured = with_configuration(tmp_path, text, "--demo", "--format", "json")
    assert (configured.stderr, configured.stdout) == ("", run("--demo", "--format", "json").stdout)


@pytest.mark.parametrize("text, line, phrase", [
    ("theme = dark\r\n\r\nthem = dark", 3, "did you mean theme?"),
    ("\ufeff[lock]\ncolumns = total, maxx", 2, "did you mean max?"),
    ("[lokc]", 1, "did you mean lock?"), ("# a\nmouse = perhaps", 2, "yes or no"),
    ("sort = max", 1, "[lock]"), ("[lock]\ntheme = dark", 2, "before the first"),
    ("interval", 1, "NAME = VALUE"), ("interval = -1", 1, "interval"), ("a\0b", 1, "UTF-8")])
def test_a_mistake_in_the_configuration_names_the_file_and_line(tmp_path, text, line, phrase):
    one_message(with_configuration(tmp_path, text, "--demo"), 2,
                f"{tmp_path}/pxtop/config:{line}: ", phrase)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_rules_for_reasons_take_any_line_ending(tmp_path, ending):
    (tmp_path / "rules").write_bytes(f"child: user:none{ending}signal: user:await_request".encode())
    shown = run("offcpu", "--demo", "--group-by", "reason", "--reasons", tmp_path / "rules").stdout
    assert " signal" in shown and " child" not in shown


def test_a_rule_of_one_s_own_gives_a_lock_its_kind_and_its_description(tmp_path):
    (tmp_path / "rules").write_text('lock kind=latch "the cache\'s latch": user:*lookup*\n')
    shown = run("threads,lock", "--demo", "--format", "json",
                "--reasons", tmp_path / "rules").stdout
    assert '"kind":"latch"' in shown and "for the cache's latch" in shown


@pytest.mark.parametrize("rule, cause", [
    ("timer kind=row: user:nap", "only a lock has a kind"),
    ('lock "unfinished: user:take', "rules:1: ")])
def test_a_faulty_rule_is_refused(tmp_path, rule, cause):
    (tmp_path / "rules").write_text(rule)
    assert cause in run("lock", "--demo", "--reasons", tmp_path / "rules", check=False).stderr

"""-p NAME on recordings and stores, and its completion. tests/live/session has the rest."""

import shutil
import subprocess
import uuid

import pytest

from harness import SOURCE, measure, one_message, run, running, wait_until

STORE = SOURCE / "tests" / "recordings" / "store-1"
COMPLETIONS = SOURCE / "data" / "completions"


def threads(*arguments):
    rows = measure("threads", *arguments)[0]["rows"]
    return {(row["pid"], row["tid"], row["comm"], row["running_ns"]) for row in rows}


def pids_by_name(rows):
    return {comm: pid for pid, _, comm, _ in rows}


def test_a_recorded_name_stands_for_the_process_that_has_it_or_whose_thread_does():
    everything = threads("--demo")
    pid = pids_by_name(everything)["pricing"]
    alone = threads("--demo", "-p", "pricing")
    assert alone == threads("--demo", "-p", pid) and set(pids_by_name(alone)) == {"pricing"}
    assert threads("--demo", "-p", "refresher") == everything
    assert threads("--demo", "-p", f"{pid} {pid}\n pricing ,,", "-p", "pricing") == alone


def test_a_name_in_a_store_keeps_to_its_program_whatever_pid_that_had():
    everything, till = threads("-i", STORE), threads("-i", STORE, "-p", "till")
    janitor = threads("-i", STORE, "-p", "janitor")
    assert till and janitor and not till & janitor and till | janitor == everything
    assert threads("-i", STORE, "-p", "till,janitor") == everything
    assert "stalled" not in run("-i", STORE, "-p", "till").stdout
    assert "At " in run("-i", STORE, "-p", "janitor").stdout
    one_message(run("-i", STORE, "-p", "tlil"), 1, "'tlil'", "Did you mean till (pid ")


@pytest.mark.parametrize("typed, advice", [
    ("prcing", "Did you mean pricing (pid "), ("SHOP", "Did you mean shop (pid "),
    ("fresh", "Did you mean refresher (a thread of pid "), ("/opt/shop", "Did you mean shop"),
    ("shop pricing", "Put commas between"), ("shop,7z", "named '7z'. Leave out -p")])
def test_a_name_that_was_not_recorded_is_an_error_with_the_nearest(typed, advice):
    one_message(run("--demo", "-p", typed), 1, "no process in the recording", advice)


@pytest.mark.parametrize("value, cause", [
    ("", "empty"), (" ,\n", "empty"), ("0", "number 0"), ("1 4294967297", "number 4294967297"),
    ("--batch", "give names or numbers")])
def test_a_list_that_can_name_no_process_is_refused(value, cause):
    one_message(run("-p", value), 2, cause)


def test_a_name_cannot_go_with_the_whole_machine():
    one_message(run("-a", "-p", "nginx", "--", "true"), 2, "-a watches the whole machine")


def test_the_shells_complete_a_name_as_text(tmp_path):
    start = "z" + uuid.uuid4().hex[:4]
    program = tmp_path / f"{start},$(>ran)"
    program.symlink_to(shutil.which("cat"))
    bash = f'. {COMPLETIONS}/pxtop; COMP_WORDS=(pxtop -p 1,{start}) COMP_CWORD=2; _pxtop; ' \
        'eval "printf %s $COMPREPLY"'
    zsh = f'_arguments() {{ }}; compadd() {{ print -rl -- $@ }}; () {{ . {COMPLETIONS}/_pxtop }}' \
        '; _pxtop_process'
    with running([program]) as process:
        wait_until(lambda: open(f"/proc/{process.pid}/comm").read().startswith(start))
        of_bash, of_zsh = (subprocess.check_output(command, text=True, cwd=tmp_path)
                           for command in (["bash", "-c", bash], ["zsh", "-fc", zsh]))
    assert of_bash == rf"1,{start}\,$(>ran)" and rf"{start}\,$(>ran)" in of_zsh.splitlines()
    assert not (tmp_path / "ran").exists()

"""-p NAME on running processes, which are in a pid namespace of their own."""

import re
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from harness import (AS_NOBODY, OWN_NAMESPACE, PXTOP, measure, needs_root, one_message, read_view,
                     run, running)

pytestmark = needs_root

# It prints the pid of each process that it starts, by a label. It is pid 1, and reaps none.
CAST = r'''
import os, shutil, subprocess, sys, time

children = []

def start(label, name, title=None, arguments=("600",), program=shutil.which("sleep")):
    if not os.path.lexists(name):
        os.symlink(program, name)
    children.append(subprocess.Popen([title or name, *arguments], executable="./" + name))
    print(label, children[-1].pid)
    return children[-1].pid

def start_python(label, name, code):
    with open(label + ".py", "w") as script:
        script.write(f"import ctypes, threading, time\n{code}\ntime.sleep(600)")
    return start(label, name, sys.executable, [label + ".py"], sys.executable)

def wait_for(pid, file, text):
    while not any(text in open(f"/proc/{pid}/task/{tid}/{file}").read()
                  for tid in os.listdir(f"/proc/{pid}/task")):
        time.sleep(0.01)

for _ in range(300):
    start("pool", "pool")
for label, name in [("helper", "pool-helper"), ("digit", "7z"), ("blank", "Web Content"),
                    ("comma", "a,b"), ("long", "systemd-journald"), ("twin", "systemd-journal-x"),
                    ("hostile", "evil\x1b[2J\n")]:
    start(label, name)
start("titled", "postgres", "postgres: checkpointer  ")
shutil.copy(shutil.which("sleep"), "node")
start("renamed", "MainThread", program="node")
wait_for(start("zombie", "undead", arguments=["0"]), "status", "zombie")
wait_for(start_python("app", "interpreter", """def work():
    ctypes.CDLL(None).prctl(15, b"indexer")
    time.sleep(600)
threading.Thread(target=work).start()"""), "comm", "indexer")
print("ready", flush=True)
sys.stdin.read()
'''


class Cast:
    def __init__(self, directory, process):
        self.directory, self.pids = directory, {}
        for line in iter(process.stdout.readline, "ready\n"):
            label, pid = line.split()
            self.pids.setdefault(label, set()).add(int(pid))
        init = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        self.enter = ["nsenter", "--pid", "--mount", "--target", init]

    def pid(self, label):
        return min(self.pids[label])

    def of(self, *labels):
        return set().union(*(self.pids[label] for label in labels))


@pytest.fixture(scope="module")
def cast(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cast")
    with running([*OWN_NAMESPACE, sys.executable, "-c", CAST], cwd=directory) as process:
        yield Cast(directory, process)


def pids_in(view):
    return {row["pid"] for row in view["rows"]}


def watched(cast, *arguments):
    return pids_in(measure("threads", "--duration", 0.1, *arguments, prefix=cast.enter)[0])


def test_a_name_is_exactly_that_of_a_process_or_thread_and_goes_beside_numbers(cast):
    assert watched(cast, "-p", f"pool, 7z,{cast.pid('twin')},Web Content", "-p", r"a\,b,indexer",
                   "-p", "pool") == cast.of("pool", "digit", "twin", "blank", "comma", "app")


def test_failing_that_it_is_a_long_name_a_title_or_an_executable(cast):
    assert watched(cast, "-p", "systemd-journald,postgres: checkpointer,node",
                   "-p", cast.directory / "MainThread") == cast.of("long", "titled", "renamed")


@pytest.mark.parametrize("typed, advice", [
    ("opol", r"Did you mean pool \(pid {pool} and 299 more\)"),
    ("web content", r"Did you mean Web Content \(pid {blank}\)"),
    ("journald", r"Did you mean systemd-journald \(pid {long}\)"),
    ("indexr", r"indexer \(a thread of pid {app}\)"),
    ("python3 app.py", r"Did you mean -p {app} \(interpreter app.py\)"),
    ("evil", r"evil\\x1b\[2J\\x0a \(pid {hostile}\)"),
    ("undead", r"\(pid {zombie}\) has exited, and is a zombie"),
    ("pool,pxtop", r"no process is named 'pxtop'")])
def test_anything_else_is_an_error_with_the_nearest_names(cast, typed, advice):
    result = run("-p", typed, prefix=cast.enter)
    one_message(result, 1)
    assert re.search(advice.format_map({label: cast.pid(label) for label in cast.pids}),
                     result.stderr)


def test_what_pxtop_runs_under_is_left_out(cast, tmp_path):
    for name in "7z", "wrapper":
        (tmp_path / name).symlink_to(shutil.which("timeout"))
    one_message(run("-p", "wrapper", prefix=[*cast.enter, tmp_path / "wrapper", 60]), 1,
                "pxtop itself runs under")
    result = run("record", "offcpu", "-p", "7z", "-o", tmp_path / "perf.data", "--", "sleep", 0.1,
                 prefix=[*cast.enter, tmp_path / "7z", 60])
    assert "left out the 7z that pxtop itself runs under" in result.stderr
    assert pids_in(read_view(tmp_path, "threads")) == cast.of("digit")
    assert pids_in(read_view(tmp_path, "threads", "-p", "7z")) == cast.of("digit")


def test_a_proc_that_hides_processes_or_is_another_namespaces_is_the_cause():
    hide = 'exec 3<"$0"; mount -o remount,hidepid=2 /proc && "$@"; exit'
    one_message(run("-p", "nginx", program="/proc/self/fd/3",
                    prefix=[*OWN_NAMESPACE, "sh", "-c", hide, PXTOP, *AS_NOBODY]),
                1, "hidepid", "sudo")
    one_message(run("-p", "nginx", prefix=["unshare", "--pid", "--fork"]), 1,
                "not mounted for this pid namespace")


@pytest.mark.parametrize("command, typed", [
    ("python3.11 -X dev -u /srv/{}.py", "{}.py"), ("python3 {}.py", "python3 {}.py"),
    ("java -Xmx1g -cp lib com.acme.App{}", "App{}"), ("java -jar {}.jar", "{}.jar")])
def test_an_interpreter_goes_by_what_it_runs(tmp_path, command, typed):
    unique = uuid.uuid4().hex[:8]
    name, *arguments = command.format(unique).split()
    (tmp_path / "nap.c").write_text("#include <unistd.h>\nint main(void) { return pause(); }")
    subprocess.run(["cc", tmp_path / "nap.c", "-o", tmp_path / name], check=True)
    with running([tmp_path / name, *arguments]) as process:
        view = measure("offcpu", "-p", typed.format(unique), "--duration", 0.1)[0]
    assert {row["pid"] for row in view["rows"]} == {process.pid}

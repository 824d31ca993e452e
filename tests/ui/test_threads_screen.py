"""The threads view, its findings, and the ways from there to the evidence."""

import shlex

from harness import OWN_NAMESPACE, needs_root, running, workload

pytestmark = needs_root


def test_it_opens_on_the_findings_and_enter_goes_to_the_evidence(terminal):
    with running(workload("holders", "two", 60_000)) as process:
        terminal.start("--interval", 0.3, "-p", process.pid)
        terminal.shows(r"\[5 threads\](.*\n){3}holders is held up by a lock: cache_lock\.\n"
                       r"• \d threads of holders waited ")
        terminal.shows(r"L+\.+ +\d+ worker")
        terminal.press("Enter")
        terminal.shows(r"Try(.|\n)*Path(.|\n)*→ cache_lock\n.*a mutex(.|\n)*→ refresher")
        terminal.press("Enter")
        terminal.shows(r"\[2 lock\].*\n.* by lock(.|\n)*held by refresher")
        terminal.selects("cache_lock")
        terminal.shows(r"held by refresher \(tid \d+\).*\n.*off the CPU in\n(.*\n)*.*cache_refresh")
        terminal.press("Enter")
        terminal.resize(80, 40)
        terminal.shows(r"off the CPU in\n(.*\n)*cache_refresh")
        terminal.press("Escape", "Escape")
        terminal.shows(r"\[5 threads\]")
        terminal.press("2")
        terminal.shows("by caller")


def test_a_thread_shows_its_chain_and_a_process_unfolds(terminal):
    with running(workload("holders", "deadlock", 60_000), ready=True) as process:
        terminal.start("--interval", 0.3, "--sort", "comm", "-p", process.pid)
        terminal.shows("• Deadlock: second")
        terminal.press("End")
        terminal.shows(r"─ third ─+\nDEADLOCK: waits for cache_lock, held by second")
        terminal.press("Enter")
        terminal.shows(r"\[3 offcpu\].*\n.* by stack of tid \d+(.|\n)* lock +take_two")
        terminal.press("Escape", "g")
        terminal.shows(" by process")
        terminal.press("End", "Enter")
        terminal.shows(rf" by thread of pid {process.pid}")


def test_on_the_whole_machine_idle_waits_are_hidden_until_i(terminal):
    terminal.start("--interval", 0.3, "-a", "--", *workload("sleeper", 1, 60_000_000),
                   prefix=shlex.join(OWN_NAMESPACE))
    terminal.press("3")
    terminal.shows(r"; [\d.]+ m?s idle is hidden \(i shows it\)")
    terminal.lacks("take_nap")
    terminal.press("i")
    terminal.shows("take_nap")


def test_f_adds_the_culprit_to_the_target(terminal):
    with running(workload("troubles", "producer")) as producer, \
            running(["cat"], stdin=producer.stdout) as reader:
        terminal.start("--interval", 0.3, "-p", reader.pid)
        terminal.shows(rf"cat is held up by another program: troubles \(pid {producer.pid}\)")
        terminal.press("F")
        terminal.shows(rf"#+.* {producer.pid} +troubles")

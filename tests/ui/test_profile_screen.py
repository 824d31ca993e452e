"""The cpu and wall views on the screen."""

from harness import needs_root, running, workload

pytestmark = needs_root


def test_a_hot_function_leads_from_its_finding_to_its_lines(terminal):
    with running(workload("phases", "hot", 60_000)) as process:
        terminal.start("--interval", 0.3, "-p", process.pid)
        terminal.shows(r"• phases \(tid \d+\) is not waiting")
        terminal.press("Enter", "Enter")
        terminal.shows(r"\[6 cpu\].*\n.* by function")
        terminal.selects("crunch")
        terminal.shows(r"hot lines.*\n.*% +phases\.c:\d+ +compute")


def test_wall_starts_beside_lock_and_its_flames_tell_states_without_colour(terminal):
    with running(workload("phases", "periodic", 100, 60_000)) as process:
        terminal.start("lock", "--theme", "mono", "--interval", 0.3, "-p", process.pid)
        terminal.shows(r"\[2 lock\]")
        terminal.press("7")
        terminal.shows(r"blocked +timer +doze_till(.|\n)*running +- +crunch")
        terminal.press("f", "r")
        terminal.shows(r"=\[blocked\].*#\[running\]")
        terminal.shows(r"#running \d+% >runnable \d+% =blocked \d+%")
        terminal.press("L")
        terminal.shows("weighted by latency")

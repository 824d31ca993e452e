"""A recording on the screen."""

from harness import PXTOP, SOURCE
from made_up import robbed_machine

RECORDING = SOURCE / "tests" / "recordings" / "format-1.data"


def test_it_is_shown_whole_and_can_be_regrouped(terminal):
    terminal.start("lock", "-i", RECORDING)
    terminal.shows(r"\[2 lock\].* format-1.data\nLock waits by caller.* 0.9 s\n"
                   r"(.|\n)*pipe_ioctl")
    terminal.press("g", "g")
    terminal.shows(r"by thread(.|\n)* 112 +stuck")
    terminal.press("z")
    terminal.shows("kept whole")
    terminal.press("3")
    terminal.shows(r"202 waits, 2.44 s .*\n.* 100 ms")
    terminal.press("-")
    terminal.shows("the file lists waits only from 100 ms")
    terminal.press("q")
    terminal.shows("status 0")


def test_a_lower_threshold_lists_more_without_reading_again(terminal):
    terminal.start("kwork", "-i", RECORDING)
    terminal.shows("long runs: 70 ")
    terminal.press(*"-" * 12)
    terminal.shows("long runs: 1246 ")


def test_a_finding_of_stolen_time_leads_to_its_thread(terminal, tmp_path):
    (tmp_path / "robbed").write_bytes(robbed_machine().file())
    terminal.start("-i", "robbed")
    terminal.shows(r"^robbed loses its CPU to the hypervisor\.\n• robbed .* waited 300 ms")
    terminal.press("Enter")
    terminal.shows("→ the hypervisor")
    terminal.press("Enter")
    terminal.selects(r"^ *301 ms .* 8 +robbed")


def test_a_slow_pipe_has_a_progress_line_and_the_keys_still_work(terminal, tmp_path):
    gate = tmp_path / "gate"
    feed = f"cat {RECORDING}; until [ -e {gate} ]; do head -c 8 /dev/zero; sleep 0.1; done"
    terminal.type(f"clear; ({feed}) | {PXTOP} -i -; echo status $?\n")
    terminal.shows(r"^Copying +\d+ MB")
    gate.touch()
    terminal.shows("standard inp")
    terminal.press("q")
    terminal.shows("status 0")
    terminal.lacks("Copying")

"""The c2c view on the screen."""

from harness import needs_root, running, workload
from memory_samples import HEAP, LOCAL_HITM, STORE_HIT, MemorySamples


@needs_root
def test_a_line_opens_on_its_bytes_its_accesses_and_advice(terminal):
    terminal.resize(120, 30)
    with running(workload("sharers", "atomics", 60_000), ready=True) as process:
        terminal.start("offcpu", "--engine", "software", "-p", process.pid)
        terminal.press("Tab")
        terminal.shows("Press 4 to start")
        terminal.press("4")
        terminal.shows(r"software engine(.|\n)* false .* stats.hits, stats.misses")
        terminal.press("Enter")
        terminal.shows(r"alignas\(64\)(.|\n)*sharers +W{8}\.{56}\n.*sharers +\.{8}W{8}\.{48}\n")
        terminal.shows(r" 8 +8 W .* 1 +stats.misses +add_atomically\S+ +sharers.c:\d+")
        terminal.press("Escape", "+")
        terminal.shows(r"\] 1% ")
        terminal.type("/no_such_name")
        terminal.shows("Nothing matches the filter")
        terminal.press("C-u")
        terminal.type("misses\n")
        terminal.shows(" false ")


def test_the_slider_is_the_load_latency_for_hardware(terminal, tmp_path):
    recording = MemorySamples()
    for line, cycles in ((0, 15), (64, 300)):
        recording.access(LOCAL_HITM, 7, HEAP + line, cycles, times=20)
        recording.access(STORE_HIT, 8, HEAP + line + 8, times=20)
    (tmp_path / "perf.data").write_bytes(recording.file())
    terminal.start("-i", tmp_path / "perf.data")
    terminal.shows(r"\[4 c2c\].*\n.* by line: hardware engine, 80 samples, 40 HITM")
    terminal.press("+", "+")
    terminal.shows(r" by line.*\n.* 20 cyc ")

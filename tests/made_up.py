"""Made-up events whose figures are known, and a way to ask pxtop about them."""

import json

from harness import MS, SECOND, json_lines, run
from perfdata import Recording

US = 1000
START = 100 * SECOND
TEXT = 0x81000000
SPIN, MUTEX = 1, 32
SLEEPING, UNINTERRUPTIBLE, DEAD = 1, 2, 16
FUNCTIONS = ["_text", "__pv_queued_spin_lock_slowpath", "unix_stream_sendmsg", "__sock_sendmsg",
             "sock_write_iter", "vfs_write", "cleanup_net", "_etext"]


def address(function, base=TEXT):
    return base + 0x100 * FUNCTIONS.index(function)


def write_kallsyms(path, base=TEXT):
    path.write_text("".join(f"{address(name, base):016x} T {name}\n" for name in FUNCTIONS))
    return path


def at(microseconds):
    return START + microseconds * US


def softirq(recording, start, end, cpu=0, vec=3):
    recording.trace("irq:softirq_entry", at(start), cpu, vec=vec)
    recording.trace("irq:softirq_exit", at(end), cpu, vec=vec)


def interrupt(recording, start, end, name=b"eth0", handled=1, cpu=0):
    recording.trace("irq:irq_handler_entry", at(start), cpu, irq=10, name=name)
    recording.trace("irq:irq_handler_exit", at(end), cpu, irq=10, ret=handled)


def lock_begin(recording, time, tid=7, lock=0x1000, flags=MUTEX, **options):
    chain = [address(name) + 8 for name in FUNCTIONS[1:6]]
    recording.trace("lock:contention_begin", at(time), tid=tid, lock_addr=lock, flags=flags,
                    chain=chain, **options)
    recording.declare("lock:contention_end")


def lock_end(recording, time, tid=7, lock=0x1000, **options):
    recording.trace("lock:contention_end", at(time), tid=tid, lock_addr=lock, **options)


def switch(recording, time, leaving, state, coming, cpu=0, comm=None):
    recording.trace("sched:sched_switch", at(time), cpu, leaving, prev_pid=leaving, next_pid=coming,
                    prev_state=state, prev_comm=comm or f"task{leaving}".encode())


def busy_machine(rounds=50, **form):
    """In each 10 ms, on each of two CPUs: 5 us of eth0 inside 100 us of NET_RX, a lock wait of
    2 ms, and a sleep of 3 ms."""
    recording = Recording(**form)
    recording.kernel_at(TEXT, address("_etext"))
    recording.task(7, "seven")
    recording.task(8, "eight", parent=7)
    for cpu in (0, 1):
        for start in range(cpu, rounds * 10_000, 10_000):
            softirq(recording, start, start + 100, cpu)
            interrupt(recording, start + 10, start + 15, cpu=cpu)
            lock_begin(recording, start + 1000, 7 + cpu, cpu=cpu)
            lock_end(recording, start + 3000, 7 + cpu, cpu=cpu)
            switch(recording, start + 4000, 7 + cpu, SLEEPING, 0, cpu)
            switch(recording, start + 7000, 0, 0, 7 + cpu, cpu)
    return recording


def robbed_machine():
    """One second, written from format.proto. Each thread has a virtual CPU all that time."""
    recording, header, tick, on_cpu = Recording(), 1, 10, 12
    recording.note(0, header, {1: 1, 8: 1})
    for tid, name, interrupted, stolen in ((7, "noisy", 600 * MS, MS), (8, "robbed", MS, 300 * MS)):
        recording.note(START + SECOND, on_cpu, {2: tid, 3: tid, 5: name, 6: name, 9: SECOND,
                                                10: interrupted, 11: stolen})
    recording.note(START + SECOND, tick, {1: START, 2: START + SECOND, 10: 15})
    return recording


def many_stuck_threads():
    """A dozen threads that each wait long for a lock of their own."""
    recording = Recording()
    for tid in range(7, 19):
        recording.task(tid, f"victim{tid}")
        lock_begin(recording, tid, tid, lock=tid << 12)
        switch(recording, tid + 20, tid, UNINTERRUPTIBLE, 0)
    for tid in range(7, 19):
        switch(recording, 900_000 + tid, 0, 0, tid)
        lock_end(recording, 900_020 + tid, tid, lock=tid << 12)
    return recording


BUSY_TOTALS = {"kwork": (200, 100 * 105 * US), "lock": (100, 200 * MS), "offcpu": (100, 300 * MS)}


def totals(snapshot):
    return {name: (view["summary"]["count"], view["summary"]["total_ns"])
            for name, view in snapshot["views"].items()
            if "summary" in view and name != "threads"}


class Reader:
    def __init__(self, directory):
        self.path = directory / "perf.data"
        self.kallsyms = write_kallsyms(directory / "kallsyms")

    def save(self, data):
        self.path.write_bytes(data.file() if isinstance(data, Recording) else data)
        return self.path

    def run(self, data, *arguments):
        return run(*arguments, "-i", self.save(data), "--kallsyms", self.kallsyms)

    def snapshots(self, data, *arguments):
        result = self.run(data, *arguments, "--format", "json")
        assert result.returncode == 0, result.stderr
        self.warnings = result.stderr
        return json_lines(result.stdout)

    def view(self, data, name, *arguments):
        (snapshot,) = self.snapshots(data, name, *arguments)
        return snapshot["views"][name]

    def info(self, data):
        return json.loads(run("info", "--format", "json", self.save(data)).stdout)


# The kinds of pxtop's own records, as in format.proto.
HEADER, FRAME, STACK, OFFCPU_ENTRY, OFFCPU_DIRECT, TICK = 1, 5, 6, 7, 8, 10
LOCK_ENTRY, LOCK_DIRECT = 13, 14


def waits_in(stacks):
    """One second, in which a thread waits once in each stack, for the time that goes with it. A
    stack is a tuple of names, from the root."""
    recording, end, frames = Recording(), START + SECOND, {}
    recording.note(0, HEADER, {1: 1, 8: 1})
    for number, (names, total_ns) in enumerate(stacks.items(), 1):
        for name in names:
            if name not in frames:
                frames[name] = len(frames) + 1
                recording.note(end, FRAME, {1: frames[name], 2: name, 3: "app"})
        recording.note(end, STACK, {1: number, 2: [frames[name] for name in reversed(names)]})
        recording.note(end, OFFCPU_ENTRY, {1: number, 2: 7, 3: 7, 5: "app", 6: "app", 9: 1,
                                           10: total_ns})
    recording.note(end, TICK, {1: START, 2: end})
    return recording


# Each fits in a thread's name, and goes with the text that is to be shown for it.
HOSTILE_NAMES = {
    b"</script><b>": "</script><b>",
    b"<img src=x>": "<img src=x>",
    b"\"'><i a=\"&lt;": "\"'><i a=\"&lt;",
    b"<!--]]></svg>": "<!--]]></svg>",
    b"a\xe2\x80\xa8b\n\x01": r"a\xe2\x80\xa8b\x0a\x01",
    b"\xff\xc0\xaf\xed\xa0\x80": r"\xff\xc0\xaf\xed\xa0\x80",
    "%s%n café".encode(): "%s%n café",
}
PAYLOAD = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"


def hostile_machine():
    """Threads wait for locks. Every name is hostile, and says first what it is the name of."""
    recording, end, payload = Recording(), START + SECOND, PAYLOAD.encode()
    recording.note(0, HEADER, {1: 1, 3: b"host" + payload, 4: b"kernel" + payload,
                               7: b"command" + payload, 8: 1, 15: 1})
    for number, name in enumerate(HOSTILE_NAMES, 1):
        recording.note(end, FRAME, {1: number, 2: b"symbol" + name + payload,
                                    3: b"object" + name.replace(b"/", b""), 4: b"file" + name,
                                    6: 1})
        recording.note(end, STACK, {1: number, 2: [number]})
        key = {1: number, 2: 100 + number, 3: 100 + number, 5: name, 6: name,
               7: b"/cgroup" + name + payload, 20: 3,
               21: {1: number, 2: 99, 3: 200 + number, 4: name, 5: 1}}
        of_wait = {**key, 24: {1: b"/path" + name + payload, 5: 1}}
        of_lock = {**key, 4: 48, 22: {1: number, 2: number, 3: b"lock" + name + payload}}
        for entry, direct, fields in ((OFFCPU_ENTRY, OFFCPU_DIRECT, of_wait),
                                      (LOCK_ENTRY, LOCK_DIRECT, of_lock)):
            recording.note(end, entry, {**fields, 9: 1, 10: 900 * MS, 11: 900 * MS, 12: 900 * MS})
            recording.note(end, direct, {**fields, 9: START, 10: START + 900 * MS,
                                         14: START + 899 * MS})
    recording.note(end, TICK, {1: START, 2: end, 10: 1})
    return recording

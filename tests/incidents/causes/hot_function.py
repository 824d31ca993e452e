"""One hot function."""

from harness import workload


def stage(on):
    program = on.start(*workload("phases", "hot", 600_000))
    return program.pid, "busy", r"is not waiting: \d+% on a CPU, in .*crunch"

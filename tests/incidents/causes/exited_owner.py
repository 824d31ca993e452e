"""A mutex whose owner has exited."""

from harness import workload


def stage(on):
    program = on.start(*workload("troubles", "orphan"))
    return program.pid, "lock", r"for ledger_lock, held by a thread \(tid \d+\), which has exited"

"""Eight threads that share two connections, behind a condition variable."""

from harness import workload


def stage(on):
    program = on.start(*workload("troubles", "pool"))
    return program.pid, "lock", "^8 threads .* for another thread in take_connection"

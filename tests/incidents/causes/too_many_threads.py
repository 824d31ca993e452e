"""More busy threads than the one CPU that they may use."""

from harness import workload
from stage import LAST_CPU


def stage(on):
    program = on.start("taskset", "-c", LAST_CPU, *workload("troubles", "spinners"))
    return program.pid, "saturation", "4 of its own threads take .* in spin"

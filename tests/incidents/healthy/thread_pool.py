"""A pool whose threads all wake at once, and so each wait a little for a CPU."""

from harness import workload


def stage(on, rate):
    return on.start(*workload("troubles", "healthy", rate)).pid

"""Redis, pinned beside three hogs."""

from servers import redis
from stage import LAST_CPU


def stage(on):
    pinned = ["taskset", "-c", LAST_CPU]
    server = redis(on, prefix=pinned)
    on.start(*pinned, "stress-ng", "--cpu", 3)
    on.start("redis-benchmark", "-l", "-t", "set", "-P", 16)
    return (server.pid, "neighbour", f"CPU {LAST_CPU}, the only one it may use",
            r"3 stress-ng(-cpu)? tasks .* take [6-9]\d% of")

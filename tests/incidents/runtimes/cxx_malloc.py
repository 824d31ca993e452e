"""Eight threads that share one of malloc's arenas."""


def stage(on):
    program = on.shop("c++", "malloc", prefix=["env", "MALLOC_ARENA_MAX=1"])
    return (program.pid, "lock",
            r"malloc's arena lock in parse_message")

"""A coroutine that computes for 150 ms."""


def stage(on):
    program = on.shop("python", "busy_loop")
    return (program.pid, "loop",
            r"^The event loop .* runs ~1[2-7]\d ms at a time in rank_offers")

"""time.sleep() in a coroutine."""


def stage(on):
    program = on.shop("python", "blocked_loop")
    return (program.pid, "loop",
            r"^The event loop .* is blocked ~?[67]\d% of the time in charge_card")

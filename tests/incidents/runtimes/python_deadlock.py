"""Two threads that take a Lock and an RLock in opposite orders."""


def stage(on):
    program = on.shop("python", "deadlock")
    return (program.pid, "deadlock",
            r"pay-1",
            r"pay-2",
            r"in transfer")

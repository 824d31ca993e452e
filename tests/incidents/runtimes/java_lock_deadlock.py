"""Two threads that take two ReentrantLocks in opposite orders."""


def stage(on):
    program = on.shop("java", "lock_deadlock")
    return (program.pid, "deadlock",
            r"pay-1",
            r"pay-2",
            r"a ReentrantLock in Shop.transfer")

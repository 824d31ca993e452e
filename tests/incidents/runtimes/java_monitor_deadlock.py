"""Two threads that enter two monitors in opposite orders."""


def stage(on):
    program = on.shop("java", "monitor_deadlock")
    return (program.pid, "deadlock",
            r"pay-1",
            r"pay-2",
            r"a monitor in Shop.transfer")

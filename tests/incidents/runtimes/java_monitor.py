"""A sleep in a synchronized block."""


def stage(on):
    program = on.shop("java", "monitor")
    return (program.pid, "lock",
            r"^6 threads .* for a monitor in Shop.reserve, held by price-reloader",
            r"(slept|sleeps) in Shop.reloadPrices")

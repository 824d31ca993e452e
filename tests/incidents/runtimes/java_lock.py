"""A sleep under a ReentrantLock."""


def stage(on):
    program = on.shop("java", "lock")
    return (program.pid, "lock",
            r"^6 threads .* for a ReentrantLock in Shop.reserve, held by price-reloader",
            r"(slept|sleeps) in Shop.reloadPrices")

"""System.gc() on a large heap, several times a second."""


def stage(on):
    program = on.shop("java", "collect")
    return (program.pid, "pause",
            r"^The JVM .* stops all threads ~\d\d% of the time for GC",
            r"janitor .* in Shop.trimCaches")

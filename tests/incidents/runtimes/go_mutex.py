"""Sixteen goroutines behind one that sleeps with their mutex."""


def stage(on):
    program = on.shop("go", "mutex")
    return (program.pid, "lock",
            r"^~1[56] goroutines of shop wait in Store.Get for a mutex",
            r"sleeps in Store.Reload")

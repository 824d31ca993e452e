"""A goroutine in flock(), behind another process. The program has no symbols."""


def stage(on):
    on.python("backup", """
        import fcntl
        fcntl.flock(file := open("store.db", "w"), fcntl.LOCK_EX)
        ready()
        time.sleep(1000)""")
    program = on.shop("go", "blocking_call", "store.db", flags=["-ldflags=-s -w"])
    return program.pid, "lock", r"store.db in Store.Snapshot, held by backup"

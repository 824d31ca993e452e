"""A file lock that was taken before pxtop began."""


def stage(on):
    take = "import fcntl; lock = open('state.lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)"
    holder = on.python("nightly-job", f"{take}; ready(); time.sleep(600)")
    waiter = on.python("worker", f"ready(); {take}")
    return (waiter.pid, "lock",
            rf"state\.lock in <module> of worker, held by nightly-job \(pid {holder.pid}\), "
            r"which sleeps")

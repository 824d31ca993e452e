"""A shell floods a disk with commands that each last a moment."""

from stage import Disk


def stage(on):
    disk = Disk(on)
    ledger = on.python("ledger", f"""
        log = os.open("{disk.path}/log", os.O_WRONLY | os.O_CREAT)
        ready()
        while True:
            os.write(log, b"entry")
            os.fsync(log)
            time.sleep(0.005)""")
    shell = on.start("sh", "-c", f"while dd if=/dev/zero of={disk.path}/copy bs=32M count=4 "
                     "conv=notrunc,fsync; do :; done")
    return ledger.pid, "disk", rf"short-lived dd processes, started by sh \(pid {shell.pid}\)"

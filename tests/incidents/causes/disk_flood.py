"""Another process floods the disk that has Redis's log."""

from servers import redis
from stage import Disk


def stage(on):
    disk = Disk(on)
    server = redis(on, "--dir", disk.path, "--appendonly", "yes", "--appendfsync", "always")
    on.clients(6379, b"INCR visits\r\n", pause=0.005)
    backup = on.python("backup", f"""
        copy = os.open("{disk.path}/copy", os.O_WRONLY | os.O_CREAT)
        block = bytes(32 << 20)
        ready()
        while True:
            for place in range(8):
                os.pwrite(copy, block, place * len(block))
                os.fdatasync(copy)""")
    return (server.pid, "disk", r"syncs of \S*appendonly\S*aof",
            rf"backup \(pid {backup.pid}\) issues (9\d|100)% of {disk.name}'s bytes")

"""A file system that is frozen half of the time."""

from stage import Disk


def stage(on):
    disk = Disk(on)
    journal = on.python("journal", f"""
        log = os.open("{disk.path}/log", os.O_WRONLY | os.O_CREAT)
        ready()
        while os.write(log, b"entry"):
            time.sleep(0.005)""")
    freezer = on.start("sh", "-c", f"""while [ ! -e done ]; do
        fsfreeze --freeze {disk.path}; sleep 0.3; fsfreeze --unfreeze {disk.path}; sleep 0.3
        done""")
    on.release.callback(freezer.wait)
    on.release.callback((on.directory / "done").touch)
    return journal.pid, "filesystem", f"{disk.path} is frozen"

"""A file system that was frozen before pxtop began."""

from stage import Disk


def stage(on):
    disk = Disk(on)
    on.run("fsfreeze", "--freeze", disk.path)
    on.release.callback(on.run, "fsfreeze", "--unfreeze", disk.path)
    maker = on.start("mkdir", disk.path / "today")
    return maker.pid, "filesystem", f"{disk.path} is frozen"

"""A FUSE server that has been stopped."""

import signal
import subprocess
import sys

from harness import SOURCE


def stage(on):
    mount = on.directory / "mnt"
    mount.mkdir()
    server = on.start(sys.executable, "-B", SOURCE / "tests" / "live" / "stalling_fs.py", "/etc",
                      mount, stdout=subprocess.PIPE)
    assert server.stdout.readline() == "ready\n"
    on.undo.callback(on.run, "umount", "--lazy", mount)
    server.send_signal(signal.SIGSTOP)
    reader = on.start("cat", mount / "passwd")
    return (reader.pid, "filesystem", f"{mount} does not answer",
            rf"its server is \S+ \(pid {server.pid}\), which is stopped")

"""A service whose log goes to a reader that has been stopped."""

import signal
import subprocess


def stage(on):
    reader = on.start("cat")
    reader.send_signal(signal.SIGSTOP)
    service = on.start("yes", stdout=reader.stdin, stdin=subprocess.DEVNULL)
    return service.pid, "stopped", rf"to write .* to cat \(pid {reader.pid}\), which is stopped"

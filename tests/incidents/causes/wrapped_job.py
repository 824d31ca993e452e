"""A lock that flock(1) holds for a job that has hung."""

import subprocess

from harness import wait_until


def stage(on):
    wrapper = on.start("flock", "job.lock", "sleep", 600)
    wait_until(lambda: subprocess.run(["flock", "--nonblock", "job.lock", "true"]).returncode)
    return (on.start("flock", "job.lock", "true").pid, "lock",
            rf"held by flock \(pid {wrapper.pid}\), which waits for a child, sleep .* sleeps")

"""Redis under a CPU quota, which is on the parent of its cgroup."""

from servers import redis
from stage import Cgroup


def stage(on):
    limited = Cgroup(on, "cpu")
    limited.limit_cpu(20)
    server = redis(on, prefix=Cgroup(on, "cpu", limited).enter)
    on.start("redis-benchmark", "-l", "-t", "set", "-P", 16)
    return server.pid, "quota", f"quota of cgroup {limited.name}: 20 ms in every 100 ms"

"""A client of Redis, while another runs a script for 700 ms of each second."""

from servers import redis


def stage(on):
    server = redis(on)
    on.start("redis-cli", "-r", -1, "-i", 0.3, "EVAL", """
        local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end
        local finish = now() + 0.7
        while now() < finish do end""", 0)
    client = on.clients(6379, b"GET visits\r\n", pause=0.005, name="webapp")
    return (client.pid, "peer",
            rf"^webapp .* 127.0.0.1:6379 from redis-server \(pid {server.pid}\), which is on a CPU")

"""Redis with its log, synced each second."""

from servers import redis


def stage(on, rate):
    server = redis(on, "--appendonly", "yes")
    on.clients(6379, b"INCR visits\r\n", 4, 1 / rate)
    return server.pid

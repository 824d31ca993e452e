"""A worker that takes its jobs from Redis, and waits there for the next."""

from servers import redis


def stage(on, rate):
    redis(on)
    on.clients(6379, b"RPUSH jobs job\r\n", 1, 1 / rate)
    return on.clients(6379, b"BLPOP jobs 0\r\n", name="worker").pid

"""memcached."""

from stage import await_port


def stage(on, rate):
    server = on.start("memcached", "-u", "nobody", "-l", "127.0.0.1")
    await_port(11211)
    on.clients(11211, b"set key 0 0 2\r\nok\r\n", 4, 1 / rate)
    return server.pid

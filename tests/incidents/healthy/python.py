"""An HTTP server in Python, with a thread for each client, a pool and a queue."""

from servers import HTTP_GET


def stage(on, rate):
    server = on.shop("python", "healthy", 8080)
    on.clients(8080, HTTP_GET, 4, 4 / rate)
    return server.pid

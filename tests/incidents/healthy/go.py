"""An HTTP server in Go."""

from servers import HTTP_GET


def stage(on, rate):
    server = on.shop("go", "healthy", 8080)
    on.clients(8080, HTTP_GET, 4, 4 / rate)
    return server.pid

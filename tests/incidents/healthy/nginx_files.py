"""nginx, serving a file."""

from servers import HTTP_GET, nginx


def stage(on, rate):
    (on.directory / "index.html").write_text("hello")
    server = nginx(on, f"root {on.directory};")
    on.clients(8000, HTTP_GET, 4, 1 / rate)
    return server.pid

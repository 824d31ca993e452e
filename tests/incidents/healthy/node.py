"""An HTTP server in Node."""

from servers import HTTP_GET
from stage import await_port


def stage(on, rate):
    server = on.start("node", "-e", "require('http').createServer((_, reply) => reply.end('ok'))"
                      ".listen(8080, '127.0.0.1')")
    await_port(8080)
    on.clients(8080, HTTP_GET, 4, 4 / rate)
    return server.pid

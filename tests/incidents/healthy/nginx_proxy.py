"""nginx in front of a quick application."""

from servers import HTTP_GET, nginx, web_app


def stage(on, rate):
    web_app(on, "orders-app", work="sum(range(10000))")
    server = nginx(on, "proxy_pass http://app;")
    on.clients(8000, HTTP_GET, 4, 4 / rate)
    return server.pid

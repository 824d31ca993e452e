"""A Lock that is held over an HTTP call."""

from servers import web_app


def stage(on):
    web_app(on, "tokens", "", "time.sleep(0.2)")
    program = on.shop("python", "lock", 8080)
    return (program.pid, "lock", r"^4 threads .* for a lock in get_user, held by refresher",
            r"in fetch under refresh_token", r"127.0.0.1:8080")

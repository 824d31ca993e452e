"""A Python service that writes to SQLite."""

from servers import HTTP_GET, web_app


def stage(on, rate):
    server = web_app(on, "notes-app",
                     "import sqlite3; db = sqlite3.connect('a.db', check_same_thread=False); "
                     "db.executescript('PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; "
                     "CREATE TABLE t (n)')",
                     "db.executescript('INSERT INTO t VALUES (1)')")
    on.clients(8080, HTTP_GET, 1, 1 / rate)
    return server.pid

"""nginx, an application, and PostgreSQL scanning a table."""

from servers import HTTP_GET, Postgres, nginx, web_app


def stage(on):
    database = Postgres(on)
    database.query("CREATE UNLOGGED TABLE orders AS SELECT generate_series(1, 200000) AS id")
    web_app(on, "orders-app",
            "import ctypes; pq = ctypes.CDLL('libpq.so.5'); "
            "pq.PQconnectdb.restype = ctypes.c_void_p; "
            "db = ctypes.c_void_p(pq.PQconnectdb(b'host=127.0.0.1 user=postgres'))",
            "pq.PQexec(db, b'SELECT max(md5(id::text)) FROM orders')")
    front = nginx(on, "proxy_pass http://app;")
    on.clients(8000, HTTP_GET)
    return (front.pid, "peer",
            r"^nginx .* from orders-app .* from postgres \(pid \d+\), which is on a CPU")

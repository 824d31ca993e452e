"""PostgreSQL, committing each update."""

from servers import Postgres


def stage(on, rate):
    server = Postgres(on)
    server.query("CREATE TABLE stock (id INT PRIMARY KEY, n INT); "
                 "INSERT INTO stock SELECT generate_series(1, 10000), 0")
    server.bench("\\set id random(1, 10000)\nUPDATE stock SET n = n + 1 WHERE id = :id",
                 "-c", 8, "-R", max(rate, 100))
    return server.pid

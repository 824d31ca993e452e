"""Sixteen sessions of MariaDB that all update one row."""

import shlex

from servers import MariaDB


def stage(on):
    server = MariaDB(on)
    server.query("CREATE TABLE stock (id INT PRIMARY KEY, n INT); INSERT INTO stock VALUES (1, 0)")
    for _ in range(16):
        on.start("sh", "-c", "yes 'BEGIN; UPDATE stock SET n = n + 1 WHERE id = 1; "
                 f"DO SLEEP(0.002); COMMIT;' | {shlex.join(server.CLIENT)}")
    return (server.pid, "lock",
            "^16 threads of mariadbd .* for a row lock .*(mysql_update|update_single_table)")

"""MariaDB, committing each insert."""

from servers import MariaDB


def stage(on, rate):
    server = MariaDB(on)
    server.query("CREATE TABLE events (id INT AUTO_INCREMENT PRIMARY KEY)")
    on.python("client", f"""
        import subprocess
        sessions = [subprocess.Popen({server.CLIENT}, stdin=subprocess.PIPE, bufsize=0)
                    for _ in range(8)]
        ready()
        while True:
            for session in sessions:
                session.stdin.write(b"INSERT INTO events VALUES ();\\n")
                time.sleep(1 / {rate})""")
    return server.pid

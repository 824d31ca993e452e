"""SQLite's busy handler, behind another process's transaction."""


def stage(on):
    connect = "import sqlite3; db = sqlite3.connect('a.db', timeout=600, isolation_level=None)"
    holder = on.python("nightly-job", f"""
        {connect}
        db.executescript("CREATE TABLE t (n); BEGIN IMMEDIATE; INSERT INTO t VALUES (1)")
        ready()
        time.sleep(600)""")
    waiter = on.python("webapp", f"{connect}; ready(); db.execute('INSERT INTO t VALUES (2)')")
    return (waiter.pid, "lock", r"retry the lock of \S*a\.db",
            rf"held by nightly-job \(pid {holder.pid}\)")

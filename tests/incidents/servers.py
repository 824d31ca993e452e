"""Starts Debian's servers on a stage."""

import shutil
import subprocess
from pathlib import Path

from harness import AS_NOBODY, wait_until
from stage import SERVERS, await_port

HTTP_GET = b"GET / HTTP/1.1\r\nHost: test\r\n\r\n"


def copy_of_template(stage, name, create, place):
    """A new database takes seconds to make, so each kind is made once."""
    template = SERVERS / name
    if not template.exists():
        create(stage.directory / "template")
        shutil.move(stage.directory / "template", template)
    stage.run("cp", "-a", template, place / name)
    stage.run("chown", "-R", "65534:65534", place / name)
    return place / name


class Postgres:
    def __init__(self, stage, place=None):
        self.stage = stage
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        data = copy_of_template(stage, "postgres", self.create, place or stage.directory)
        self.process = stage.start(*AS_NOBODY, self.programs / "postgres", "-D", data, "-k", "",
                                   "-c", "max_parallel_workers_per_gather=0", "-c", "jit=off")
        self.pid = self.process.pid
        wait_until(lambda: not subprocess.run(self.client("pg_isready", "-q")).returncode)

    def create(self, directory):
        self.stage.run(*AS_NOBODY, self.programs / "initdb", "-N", "-U", "postgres", "--no-locale",
                       "--wal-segsize=4", directory)

    def client(self, program, *arguments):
        return [self.programs / program, "-h", "127.0.0.1", "-U", "postgres", *arguments]

    def query(self, sql):
        return self.stage.run(*self.client("psql", "-XAtc", sql)).strip()

    def bench(self, sql, *options):
        script = self.stage.directory / "bench.sql"
        script.write_text(f"{sql};\n")
        return self.stage.start(*self.client("pgbench", "-n", "-T", 600, "-f", script, *options,
                                             "postgres"))


class MariaDB:
    CLIENT = ["mariadb", "--no-defaults", "-h", "127.0.0.1", "--force", "test"]

    def __init__(self, stage):
        options = ["--no-defaults", "--innodb-log-file-size=8M"]
        data = copy_of_template(
            stage, "mariadb",
            lambda directory: stage.run(*AS_NOBODY, "mariadb-install-db", *options,
                                        "--skip-name-resolve", f"--datadir={directory}"),
            stage.directory)
        self.stage = stage
        self.pid = stage.start(*AS_NOBODY, "/usr/sbin/mariadbd", *options, f"--datadir={data}",
                               "--skip-grant-tables", "--bind-address=127.0.0.1",
                               f"--socket={data}/socket").pid
        await_port(3306)

    def query(self, sql):
        return self.stage.run(*self.CLIENT, "-e", sql)


def redis(stage, *options, prefix=()):
    process = stage.start(*prefix, "redis-server", "--bind", "127.0.0.1", "--save", "", *options)
    await_port(6379)
    return process


def nginx(stage, location):
    """It listens on port 8000, and the upstream `app` is port 8080."""
    here = stage.directory
    temporary = "".join(f"{kind}_temp_path {here}/{kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (here / "nginx.conf").write_text(f"""
        daemon off; pid {here}/nginx.pid; events {{}}
        http {{
            {temporary} access_log {here}/access.log; keepalive_requests 1000000;
            upstream app {{ server 127.0.0.1:8080; }}
            server {{ listen 127.0.0.1:8000; location / {{ {location} }} }}
        }}""")
    process = stage.start("/usr/sbin/nginx", "-e", "stderr", "-c", here / "nginx.conf")
    await_port(8000)
    return process


def web_app(stage, name, setup="", work="pass"):
    """A thread for each connection to port 8080, which runs one line of work for each request."""
    return stage.python(name, f"""
        {setup}
        def serve(client):
            while request := client.recv(4096):
                {work}
                client.sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: 2\\r\\n\\r\\nok")
            client.close()
        listener = socket.create_server(("127.0.0.1", 8080))
        ready()
        while True:
            threading.Thread(target=serve, args=[listener.accept()[0]]).start()""")

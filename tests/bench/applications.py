"""A real application in each runtime, from Debian's packages. Each serves port 8080."""

import shutil
import subprocess
from pathlib import Path
from typing import Callable

from harness import BUILD, SOURCE
from languages import SYSTEM, program
from stage import Stage, await_port

PACKAGES = ["caddy", "gunicorn", "node-ejs", "node-express", "python3-django", "tomcat10",
            "tomcat10-examples", "wrk"]
UNPACKED = BUILD / "applications"

# Tomcat's examples do next to nothing, and so measure the cost of a switch. This page computes.
REPORT_PATH = "/examples/report.jsp"
REPORT_PAGE = """<% new java.util.Random(1).doubles(2000).sorted()
    .mapToObj(price -> String.format("<li>%.2f", price * 100))
    .forEach(new java.io.PrintWriter(out)::println); %>"""


def fetch() -> None:
    if not UNPACKED.exists():
        subprocess.run([SOURCE / "tests/incidents/fetch-servers", UNPACKED, *PACKAGES], check=True)


def caddy(on: Stage) -> tuple[subprocess.Popen, str]:
    Path("Caddyfile").write_text("{\nadmin off\n}\nhttp://127.0.0.1:8080 {\nbind 127.0.0.1\nlog\n"
                                 "root * /usr/share/common-licenses\nfile_server browse\n}\n")
    return on.start("env", f"HOME={on.directory}", "caddy", "run"), "/"


def django(on: Stage) -> tuple[subprocess.Popen, str]:
    on.run("django-admin", "startproject", "site1", ".")
    return (on.start("gunicorn", "--threads=8", "--bind=127.0.0.1:8080", "site1.wsgi"),
            "/admin/login/")


def tomcat(on: Stage) -> tuple[subprocess.Popen, str]:
    home = Path("/usr/share/tomcat10")
    shutil.copytree(home / "etc", "conf")
    shutil.copytree("/usr/share/tomcat10-examples/examples", "webapps/examples")
    Path("webapps/examples/report.jsp").write_text(REPORT_PAGE)
    server = Path("conf/server.xml")
    server.write_text(server.read_text().replace('port="8080"', 'address="127.0.0.1" port="8080"'))
    return (on.start(program("java", SYSTEM), "-XX:-UsePerfData", f"-Dcatalina.home={home}",
                     f"-Dcatalina.base={on.directory}", "-cp",
                     f"{home}/bin/bootstrap.jar:{home}/bin/tomcat-juli.jar",
                     "org.apache.catalina.startup.Bootstrap"),
            "/examples/servlets/servlet/RequestHeaderExample")


def express(on: Stage) -> tuple[subprocess.Popen, str]:
    Path("app.js").write_text("""
        const express = require('express'), ejs = require('ejs');
        const page = '<% for (const item of items) { %><li><%= item.name %></li><% } %>';
        express().use(express.json()).get('/items/:id', function listItems(request, reply) {
          const items = Array.from({ length: 30 }, (_, i) => ({ name: request.params.id + i }));
          reply.send(ejs.render(page, { items }));
        }).listen(8080, '127.0.0.1');""")
    return (on.start("env", "NODE_PATH=/usr/share/nodejs", program("javascript", SYSTEM), "app.js"),
            "/items/7")


APPLICATIONS: dict[str, Callable[[Stage], tuple[subprocess.Popen, str]]] = {
    "go": caddy, "python": django, "java": tomcat, "javascript": express}


def load(path: str) -> list[str]:
    """A command, less the duration."""
    return ["wrk", "-t1", "-c8", f"http://127.0.0.1:8080{path}", "-d"]


def start(on: Stage, language: str) -> tuple[int, list[str]]:
    """Returns its pid, and its load."""
    server, path = APPLICATIONS[language](on)
    await_port(8080)
    return server.pid, load(path)

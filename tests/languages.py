"""Installs versions of the language runtimes, and builds tests/workloads/runtimes/ for them.

A version is the system's, or conda-forge's if micromamba is on the PATH. RUNTIMES=all has the tests
try every version below, and RUNTIMES=oldest or newest has the incidents use those.
"""

import fcntl
import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys

import pytest

from harness import BUILD, SOURCE, words

SOURCES = SOURCE / "tests" / "workloads" / "runtimes"
DIRECTORY = BUILD / "runtimes"
SYSTEM = "system"
CHOICE = os.environ.get("RUNTIMES", "")

VERSIONS = {"go": ["1.18", "1.20", "1.21", "1.22", "1.23", "1.24", "1.25", "1.26"],
            "python": ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"],
            "java": ["17", "21", "25"],
            "javascript": ["20", "22", "24", "25", "26"]}
# Each one's package, program, and the option that has that print its version.
PROGRAMS = {"go": ("go-nocgo", "go", "version"), "python": ("python", "python3", "--version"),
            "java": ("openjdk", "java", "--version"), "javascript": ("nodejs", "node", "--version")}


def versions_to_test(language):
    known = VERSIONS[language]
    return [*known, SYSTEM] if CHOICE == "all" else [known[0], known[-1]]


def kept(directory, make):
    """Makes it once, whichever of several processes comes first."""
    DIRECTORY.mkdir(exist_ok=True)
    with open(f"{directory}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / "done").exists():
            shutil.rmtree(directory, ignore_errors=True)
            make(directory)
            (directory / "done").touch()
    return directory


@functools.cache
def system_program(language):
    """Its path and version."""
    _, name, option = PROGRAMS[language]
    path = sys.executable if language == "python" else shutil.which(name)
    number = re.search(r"\d+(\.\d+)?", subprocess.check_output([path, option], text=True))[0]
    return path, number if language in ("go", "python") else number.split(".")[0]


def conda_package(package, version, *options):
    if not shutil.which("micromamba"):
        pytest.skip(f"{package} {version} comes from conda-forge, and there is no micromamba")
    return kept(DIRECTORY / f"{package}-{version}", lambda prefix: subprocess.run(
        ["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", *options,
         f"{package}={version}"], check=True, stdout=subprocess.DEVNULL))


def conda_program(package, version, name):
    return conda_package(package, version) / "bin" / name


def program(language, version):
    package, name, _ = PROGRAMS[language]
    path, number = system_program(language)
    # Debian 12's Node is older than pxtop reads.
    if version == SYSTEM and language == "javascript" and number not in VERSIONS[language]:
        version = VERSIONS[language][0]
    return path if version in (SYSTEM, number) else conda_program(package, version, name)


def built(source, *command):
    """The directory in which a command has built the source."""
    command = words([*command, SOURCES / source])
    digest = hashlib.sha256(repr(command).encode() + (SOURCES / source).read_bytes()).hexdigest()
    environment = {**os.environ, "GOCACHE": str(DIRECTORY / "go-cache"), "CGO_ENABLED": "1",
                   "CC": "gcc", "GOTOOLCHAIN": "local"}

    def build(directory):
        directory.mkdir()
        subprocess.run(command, cwd=directory, env=environment, check=True)
    return kept(DIRECTORY / f"{source}-{digest[:12]}", build)


def stripped_go_flags(version):
    """The newest is position-independent too. Each set of flags builds Go's library anew."""
    return ["-ldflags=-s -w", *["-buildmode=pie"] * (version == VERSIONS["go"][-1])]


def shop(language, *arguments, version=None, flags=()):
    """The command for a mode of that language's workload. The flags are the runtime's own."""
    if language == "c++":
        return [built("shop.cc", "g++", "-O2", "-g", "-pthread", "-o", "shop") / "shop", *arguments]
    known = VERSIONS[language]
    path = program(language,
                   version or {"oldest": known[0], "newest": known[-1]}.get(CHOICE, SYSTEM))
    if language == "go":
        return [built("shop.go", path, "build", *flags, "-o", "shop") / "shop", *arguments]
    if language == "java":
        classes = built("Shop.java", "javac", "-d", ".")
        return [path, "-XX:-UsePerfData", *flags, "-cp", classes, "Shop", *arguments]
    return [path, *flags, SOURCES / ("shop.py" if language == "python" else "shop.js"), *arguments]

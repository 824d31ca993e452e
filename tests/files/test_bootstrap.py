"""What bootstrap asks of each package manager. They are mocks, which log how they are called."""

import shutil
import subprocess

import pytest

from harness import SOURCE

# On each of these systems, only gcc is installed.
DEBIAN = {"apt-get": "", "apt-cache": '[ "$2" = linux-tools-generic ] || echo "$2 | 1"',
          "dpkg-query": '[ "$4" = gcc ] && echo installed'}
UBUNTU = {**DEBIAN, "apt-cache": '[ "$2" = bpftool ] || echo "$2 | 1"'}
FEDORA = {"dnf": "", "rpm": '[ "$3" = gcc ]'}
ARCH = {"pacman": '[ "$1" != -T ] || [ "$2" = gcc ]'}
ALPINE = {"apk": '[ "$1" != info ] || [ "$3" = gcc ]'}


def bootstrap(directory, action, mocks):
    """Returns its result, and the commands that it ran."""
    shutil.copy(SOURCE / "bootstrap", directory)
    for name in ("dirname", "mkdir"):
        (directory / name).symlink_to(shutil.which(name))
    for name, body in {"id": "echo 0", "nproc": "echo 2", "configure": "", "make": "",
                       **mocks}.items():
        (directory / name).write_text(f'#!/bin/sh\necho {name} "$@" >>{directory}/log\n{body}\n')
        (directory / name).chmod(0o755)
    result = subprocess.run([directory / "bootstrap", action], env={"PATH": directory},
                            capture_output=True, text=True)
    return result, (directory / "log").read_text().splitlines()


@pytest.mark.parametrize("system, command, bpftool", [
    (DEBIAN, "apt-get -qq install ", "bpftool"),
    (UBUNTU, "apt-get -qq install ", "linux-tools-generic"),
    (FEDORA, "dnf install -y ", "bpftool"),
    (ARCH, "pacman -S --needed --noconfirm ", "bpf"),
    (ALPINE, "apk add ", "bpftool")], ids=["debian", "ubuntu", "fedora", "arch", "alpine"])
def test_only_what_is_missing_is_installed_and_then_pxtop_is_built(tmp_path, system, command,
                                                                   bpftool):
    result, commands = bootstrap(tmp_path, "build", system)
    assert (result.returncode, result.stdout) == (0, "")
    (packages,) = [set(each.split()) for each in commands if each.startswith(command)]
    assert packages & {"bpftool", "linux-tools-generic", "bpf"} == {bpftool}
    assert "clang" in packages and "gcc" not in packages
    assert commands[-1] == "make -s -j2"


def test_static_installs_the_terminal_descriptions_and_makes_that_target(tmp_path):
    _, commands = bootstrap(tmp_path, "static", DEBIAN)
    assert [each for each in commands if " install " in each and " ncurses-term" in each]
    assert commands[-1] == f"make -s -j2 -C {tmp_path}/build static"


def test_a_failed_install_stops_the_build_and_names_a_remedy(tmp_path):
    result, commands = bootstrap(tmp_path, "build", {"pacman": "false"})
    assert result.returncode == 1 and "pacman -Syu" in result.stderr
    assert commands[-1].startswith("pacman -S ")


def test_without_root_the_missing_packages_are_only_listed(tmp_path):
    result, commands = bootstrap(tmp_path, "build", {**FEDORA, "id": "echo 1000"})
    assert result.returncode == 1 and "sudo" in result.stderr and " zydis-devel" in result.stderr
    assert not [each for each in commands if each.startswith(("dnf", "make"))]


def test_with_no_known_manager_the_packages_are_listed_and_the_build_is_tried(tmp_path):
    result, commands = bootstrap(tmp_path, "build", {})
    assert "no apt" in result.stderr and " libbpf-dev " in result.stderr
    assert commands[-1] == "make -s -j2"

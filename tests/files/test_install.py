"""What `make install` and `make deb` give."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, IS_SANITIZED, PXTOP, make


def test_an_installed_pxtop_has_its_demo_man_page_and_completions(tmp_path):
    make("install", f"DESTDIR={tmp_path}", "prefix=/usr")
    for path in ("man/man1/pxtop.1", "bash-completion/completions/pxtop",
                 "zsh/site-functions/_pxtop", "doc/pxtop/config"):
        assert (tmp_path / "usr" / "share" / path).stat().st_size
    shown = subprocess.check_output([tmp_path / "usr/bin/pxtop", "--demo"], cwd="/", text=True)
    assert "cache_lock" in shown


@pytest.mark.skipif(IS_SANITIZED, reason="it would depend on the sanitizers")
def test_the_package_depends_on_libraries_and_on_no_compiler():
    make("deb")
    (package,) = BUILD.glob("pxtop_*.deb")
    depends = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    names = re.findall(r"(?:^|, )([^ ,\n]+)", depends)
    installed = subprocess.check_output(["dpkg-query", "--listfiles", *names], text=True)
    headers = subprocess.check_output(["readelf", "--dynamic", PXTOP], text=True)
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", headers))
    assert "libdw.so.1" in needed
    assert needed <= {Path(path).name for path in installed.splitlines()}
    assert not [name for name in names if re.search(r"clang|llvm|gcc-|bpftool|-dev$", name)]
    listing = subprocess.check_output(["dpkg-deb", "--contents", package], text=True)
    assert re.search(r"-rwxr-xr-x root/root .* ./usr/bin/pxtop\n", listing)
    assert "pxtop.1.gz" in listing and "zsh/vendor-completions/_pxtop" in listing

"""Every command of the README and the guides is run as written, against its page's incident."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import follow
from harness import ENVIRONMENT, OWN_NAMESPACE, SOURCE, make, needs_root, words
from pages import PAGES, README, commands_in, commands_of
from trial import fetch_servers

# Their incidents fill the CPUs. The other pages are staged side by side.
BUSY = ("false-sharing", "slow-request")
# A wait for a CPU would change their verdicts, so they have priority over any neighbour.
URGENT = (*BUSY, "rare-stall", "throttled-container")


def name_of(page):
    return page.stem


def try_page(page):
    modules = os.pathsep.join(str(SOURCE / "tests" / each) for each in (".", "ui", "incidents"))
    priority = ["nice", "-n", -20] if page.stem in URGENT else []
    return subprocess.run(
        words([*priority, *OWN_NAMESPACE, "--net", sys.executable, "-B", follow.__file__, page]),
        env={**ENVIRONMENT, "PYTHONPATH": modules, "MAKEFLAGS": ""}, stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", timeout=300)


@pytest.fixture(scope="module")
def side_by_side():
    fetch_servers()
    make("pxtop-static")  # its first build needs the network, which a stage lacks
    quiet = [page for page in PAGES if page.stem not in BUSY]
    with ThreadPoolExecutor(len(quiet)) as pool:
        return dict(zip(quiet, pool.map(try_page, quiet)))


@needs_root
@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_commands_of_a_page_do_what_it_shows(page, side_by_side):
    assert commands_of(page)
    result = side_by_side.get(page) or try_page(page)
    if result.returncode:  # a neighbour can change a verdict
        print(f"The first try:\n{result.stdout}\nThe second:")
        result = try_page(page)
    print(result.stdout)
    assert result.returncode == 0


def test_ci_runs_the_command_that_runs_the_tests():
    assert follow.CHECK in [command.words for command in commands_of(README)]
    assert re.search(r"^(\w+='[^']*' )*\./bootstrap check$", (SOURCE / ".ci/run").read_text(), re.M)


@pytest.mark.parametrize("block", ["    pxtop --demo", "```\nsudo pxtop\n```"])
def test_a_command_without_its_prompt_is_refused(block):
    with pytest.raises(ValueError, match="lacks its"):
        commands_in(f"Try:\n\n{block}\n")


def test_a_verdict_may_differ_in_its_figures_but_not_in_its_words():
    (command,) = commands_in("    $ pxtop\n    db (pid 7) waited 1.20 s ... for a lock.\n\n    ROW")
    assert command.is_borne_out_by("db (pid 12) waited\n~980 ms in all for a lock.")
    assert not command.is_borne_out_by("db (pid 7) waited 1.20 s for a disk.")

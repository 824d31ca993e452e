"""Shows that a change leaves pxtop's output alone, byte for byte.

Usage: golden.py save|check PXTOP DIRECTORY [RECORDING]...

It runs every view, grouping and format, and walks the screens, on the recordings of the tests, on
the demo and on any that are named. `save` keeps the output in DIRECTORY. `check` compares with
that, and leaves what differs beside it, as NAME.new. GOLDEN_NO_SCREENS=1 leaves out the screens.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
ENVIRONMENT = {**os.environ, "LC_ALL": "C.UTF-8", "XDG_CONFIG_HOME": "/nonexistent", "NO_COLOR": ""}
FORMATS = ["text", "json", "csv", "folded", "pprof", "prometheus"]
VARIATIONS = [
    "-v --format text", "--format json --interval 0.5", "--format prometheus --interval 0.5 -E 3",
    "--idle hide --format json", "--filter main,!sleep --format json", "--threshold 0 --batch",
    "-C 0 --format json", "--source perf --format csv", "--format pprof", "--format folded",
]
COMMANDS = [
    "info", "info --format json", "kwork -S --batch", "kwork report -S", "kwork latency",
    "kwork timehist", "kwork top", "lock contention", "lock contention -l -v", "lock contention -t",
    "lock contention -o", "lock -Y futex,parked --batch", "lock -L nothing --batch", "c2c report",
    "c2c report --stats", "c2c --min-share 5 --ldlat 50 --format json", "offcpu --sort max --batch",
]
WITHOUT_INPUT = ["--help", "nothing", "--group-by nothing", "--sort nothing", "lock -Y nothing"]
# Pressed in each view, with a picture of the screen after each.
KEYS = ("j Enter Escape Escape > r f r r f g j Enter Escape g f f g g g i + - - [ w { / m a Enter "
        "Escape ? NPage NPage ? m m").split()
SIZES = [(80, 24), (160, 48)]
STILL_SECONDS = 0.06

Job = Callable[[], bytes]


def run(pxtop: str, arguments: list[str]) -> bytes:
    result = subprocess.run([pxtop, *arguments], env=ENVIRONMENT, stdin=subprocess.DEVNULL,
                            capture_output=True)
    return b"status %d\n%s\n%s" % (result.returncode, result.stderr, result.stdout)


def groupings_by_view(pxtop: str) -> dict[str, list[str]]:
    listed = re.findall(r"^  (\w+) .*\n +grouped by (.*)", run(pxtop, ["--help"]).decode(), re.M)
    return {view: groupings.split(", ") for view, groupings in listed}


def with_plain_styles(capture: bytes) -> bytes:
    """Names each style where a word takes it up. That of a blank depends on earlier frames."""
    out, style, named = "", {}, {}
    for codes, text in re.findall(r"\x1b\[([\d;]*)m|(\s+|[^\s\x1b]+)", capture.decode()):
        for code in re.findall(r"[34]8;5;\d+|\d+", codes):
            # A colour replaces the one before, and 39 and 49 are the default ones.
            slot = code[0] if len(code) > 1 else code
            style = {} if code == "0" else {**style, slot: code}
            if code in ("39", "49"):
                del style[slot]
        if text.strip() and style != named:
            out, named = out + "{" + " ".join(sorted(style.values())) + "}", style
        out += text
    return re.sub(r" +\n", "\n", out).encode()


def walk_screens(pxtop: str, source: list[str], views: int, size: tuple[int, int]) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        def tmux(*arguments: str) -> bytes:
            return subprocess.run(["tmux", "-u", "-S", f"{directory}/tmux", *arguments],
                                  env=ENVIRONMENT, capture_output=True).stdout

        def still_screen() -> bytes:
            before, now = None, tmux("capture-pane", "-p", "-e")
            while now != before or b"Adding up" in now or is_running():
                time.sleep(STILL_SECONDS)
                before, now = now, tmux("capture-pane", "-p", "-e")
            return with_plain_styles(now)

        def is_running() -> bool:
            stat = Path(f"/proc/{pid}/stat")
            return stat.exists() and stat.read_text().rsplit(") ", 1)[1][0] in "RD"

        tmux("-f", "/dev/null", "new-session", "-d", "-x", str(size[0]), "-y", str(size[1]),
             "env", "TERM=tmux-256color", pxtop, *source, ";", "set", "-s", "escape-time", "0")
        pid = tmux("display", "-p", "#{pane_pid}").decode().strip()
        while (first := tmux("capture-pane", "-p")) and b"threshold" not in first:
            time.sleep(STILL_SECONDS)
        screens = [still_screen()]
        for view in range(views if first else 0):
            for key in [str(view + 1), *KEYS]:
                tmux("send-keys", "--", key)
                time.sleep(STILL_SECONDS)
                screens.append(f"== {view + 1} {key}\n".encode() + still_screen())
        tmux("kill-server")
        return b"".join(screens)


def jobs(pxtop: str, recordings: list[Path]) -> Iterator[tuple[str, Job]]:
    views = groupings_by_view(pxtop)
    lines = [f"{view} --group-by {grouping} --format {form}"
             for view in views for grouping in views[view] for form in FORMATS]
    lines += [f"{view} {variation}" for view in ["", *views] for variation in VARIATIONS]
    sources = {"demo": ["--demo"], **{path.name: ["-i", str(path)] for path in recordings}}
    for line in WITHOUT_INPUT:
        yield line, partial(run, pxtop, line.split())
    for name, source in sources.items():
        for size in SIZES if "GOLDEN_NO_SCREENS" not in os.environ else []:
            walk = partial(walk_screens, pxtop, source, len(views), size)
            yield f"{name} screens {size[0]}", walk
    for name, source in sources.items():
        for line in lines + COMMANDS:
            yield f"{name} {line}", partial(run, pxtop, line.split() + source)


def main(action: str, pxtop: str, directory: str, *named: str) -> int:
    recordings = [*sorted((SOURCE / "tests" / "recordings").glob("*.data")), *map(Path, named)]
    listed = list(jobs(str(Path(pxtop).resolve()), recordings))
    differing = 0
    Path(directory).mkdir(exist_ok=True)
    with ThreadPoolExecutor(4 * (os.cpu_count() or 1)) as pool:
        for (name, _), output in zip(listed, pool.map(lambda job: job[1](), listed)):
            path = Path(directory) / "_".join(name.split())
            new = path.with_name(path.name + ".new")
            new.unlink(missing_ok=True)
            if action == "save":
                path.write_bytes(output)
            elif path.read_bytes() != output:
                new.write_bytes(output)
                print("differs:", new)
                differing += 1
    print(f"{len(listed)} outputs, {differing} differ")
    return int(differing > 0)


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[1] not in ("save", "check"):
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))

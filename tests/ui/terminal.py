"""A shell in its own tmux server, for typing at pxtop and reading its screen."""

import re
import shlex
import subprocess

from harness import ENVIRONMENT, PXTOP, wait_until, words


class Terminal:
    def __init__(self, directory, columns=80, lines=24):
        self.socket = directory / "tmux"
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", columns, "-y", lines,
                  "-c", directory,
                  "env TERM=tmux-256color PS1='shell> ' HISTFILE= bash --norc --noprofile")
        self.tmux("set", "-s", "escape-time", "0", ";", "set", "status", "off")
        self.resize(columns, lines)
        self.shows("shell>")

    def tmux(self, *arguments):
        return subprocess.run(words(["tmux", "-u", "-S", self.socket, *arguments]), check=True,
                              env=ENVIRONMENT, capture_output=True, encoding="utf-8").stdout

    def close(self):
        subprocess.run(["tmux", "-S", self.socket, "kill-server"], capture_output=True)

    def start(self, *arguments, prefix="", program=PXTOP):
        command = shlex.join(words([program, *arguments]))
        self.type(f"clear; {prefix} {command}; echo status $?\n")
        self.shows(r"filter \[")

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def press(self, *keys):
        self.tmux("send-keys", "--", *keys)

    def mouse(self, button, x, y, ending="M"):
        self.type(f"\x1b[<{button};{x + 1};{y + 1}{ending}")

    def place_of(self, pattern):
        """The column and line of its first group, or else of all of it."""
        match = self.shows(pattern)
        before = match.string[:match.start(match.lastindex or 0)].split("\n")
        return len(before[-1]), len(before) - 1

    def click(self, pattern):
        place = self.place_of(pattern)
        self.mouse(0, *place)
        self.mouse(0, *place, "m")

    def styled(self):
        return self.tmux("capture-pane", "-p", "-e")

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def text(self):
        return self.tmux("capture-pane", "-p")

    def until(self, condition):
        return wait_until(condition, lambda: "this screen:\n" + self.text())

    def shows(self, pattern):
        return self.until(lambda: re.search(pattern, self.text(), re.M))

    def lacks(self, pattern):
        self.until(lambda: not re.search(pattern, self.text(), re.M))

    def selected(self):
        """The first line below the header that has the selection's colour, or reverse video."""
        lines = self.styled().splitlines()[3:]
        marked = [line for line in lines if re.search(r"\x1b\[((\d+;)*7|48;5;117)m", line)]
        return re.sub(r"\x1b\[[\d;]*m", "", marked[0]) if marked else ""

    def selects(self, pattern):
        self.until(lambda: re.search(pattern, self.selected()))

    def pxtop_pid(self):
        """The one in this terminal's session."""
        shell = self.tmux("display", "-p", "#{pane_pid}").strip()
        return int(subprocess.run(["pgrep", "--session", shell, "--exact", "pxtop"], check=True,
                                  capture_output=True).stdout)

    def is_restored(self):
        """The shell's screen, cursor and mouse are back."""
        flags = self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{mouse_any_flag}")
        return flags == "010\n"

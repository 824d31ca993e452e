"""Stages a page's incident, and types its commands into a shell, as a reader would.

Usage: follow.py PAGE

It prints each command with its output, which is how the guides get theirs, and fails at the first
that does not do what the page says. It must be the first process of new pid and network namespaces.
"""

import shlex
import sys
import time
from pathlib import Path

from harness import PXTOP, wait_until
from pages import Command, commands_of
from scenes import SCENES
from stage import Stage, settle
from terminal import Terminal

# It runs the tests, and so this one.
CHECK = ["sudo", "./bootstrap", "check"]


class Shell(Terminal):
    """It has pxtop and a sudo on its PATH, and writes each command's exit status to a file."""

    def __init__(self, directory: Path):
        super().__init__(directory, columns=100, lines=60)
        self.status = directory / "status"
        programs = directory / "bin"
        programs.mkdir()
        (programs / "pxtop").symlink_to(PXTOP)
        (programs / "sudo").write_text('#!/bin/sh\nexec "$@"\n')
        (programs / "sudo").chmod(0o755)
        self.type(f"cd {shlex.quote(str(Path.cwd()))}\n")
        self.type(f"PATH={programs}:$PATH PS1= PROMPT_COMMAND='echo $? >{self.status}'\n")
        self.await_condition(self.has_prompt)

    def has_prompt(self) -> bool:
        return self.status.exists() and self.status.read_text().endswith("\n")

    def has_screen(self) -> bool:
        return self.tmux("display", "-p", "#{alternate_on}") == "1\n"

    def has_drawn(self, command: Command) -> bool:
        """A live screen must have had a tick, and a command that pxtop runs must have ended."""
        screen = self.text()
        if "--" in command.words and "ENDED" not in screen:
            return False
        return "Quit" in screen and "last 0.0 s" not in screen

    def output(self) -> str:
        return self.tmux("capture-pane", "-p", "-J", "-S", "-").rstrip()

    def await_condition(self, condition) -> None:
        """It looks seldom, so as not to become a part of the incident."""
        wait_until(lambda: condition() or time.sleep(0.15), self.output, timeout=30)

    def enter(self, line: str) -> None:
        self.status.unlink()
        self.type(f"{line}\n")

    def run(self, command: Command) -> tuple[int, str]:
        self.enter("clear")
        self.await_condition(self.has_prompt)
        self.enter(command.line)

        def has_said_it():
            return self.has_prompt() or command.is_borne_out_by(self.output())
        if command.needs_interrupt:
            self.await_condition(has_said_it)
            assert not self.has_prompt(), f"it ended by itself:\n{self.output()}"
            self.press("C-c")
        self.await_condition(lambda: self.has_prompt() or self.has_screen())
        screen = ""
        if not self.has_prompt():
            self.await_condition(lambda: self.has_drawn(command) and has_said_it())
            screen = "\n" + self.text()
            self.press("q")
            self.await_condition(self.has_prompt)
        return int(self.status.read_text()), self.output() + screen


def check(command: Command, status: int, output: str) -> None:
    assert status == command.status, f"it exited with {status}"
    assert command.is_borne_out_by(output), f"it did not say: {command.verdict}"
    for name in command.files:
        assert Path(name).stat().st_size, f"{name} is empty"


def main(page: Path) -> None:
    with Stage() as stage:
        actions = SCENES[page.stem](stage) or {}
        shell = Shell(stage.directory)
        settle()
        for command in commands_of(page):
            if command.words == CHECK:
                continue
            for word in actions.keys() & command.words:
                actions.pop(word)()
                settle()
            status, output = shell.run(command)
            print(f"$ {output}\n", flush=True)
            check(command, status, output)
        assert not [each.args for each in stage.processes if each.poll() is not None]


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

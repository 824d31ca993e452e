"""Finds the commands of a Markdown page, and the output that it shows for each.

A command is a line of an indented or fenced block that begins with "$ ". The lines below it, up to
the next command or the end of the block, are its output. In those, "..." stands for any text.
"""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from harness import SOURCE

README = SOURCE / "README.md"
PAGES = [README, *sorted((SOURCE / "doc" / "guides").glob("*.md"))]
FIGURE = r"[~>]?\d+([.,:-]\d+)*( (ns|us|ms|s|min)\b)?"


def masked(text: str) -> str:
    """Without what differs from run to run: figures, their units, and the breaks of lines."""
    return re.sub(FIGURE, "N", " ".join(text.split()))


@dataclass
class Command:
    line: str
    shown: list[str] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        return shlex.split(self.line, comments=True)

    @property
    def needs_interrupt(self) -> bool:
        return "Ctrl-C" in self.line.partition("#")[2]

    @property
    def status(self) -> int:
        stated = re.search(r"#.*exits with (\d+)", self.line)
        return int(stated[1]) if stated else 0

    @property
    def files(self) -> list[str]:
        return [name for option, name in zip(self.words, self.words[1:])
                if option in ("-o", "--dir", ">")]

    @property
    def verdict(self) -> str:
        """The first two lines that are shown. The details below them vary too much to compare."""
        return "\n".join(self.shown[:2])

    def is_borne_out_by(self, output: str) -> bool:
        pieces = [re.escape(masked(piece)) for piece in re.split(r"\.\.\.|\n", self.verdict)]
        return bool(re.search(".*".join(pieces), masked(output)))


def code_blocks(text: str) -> list[list[str]]:
    blocks = [[]]
    is_fenced = False
    for line in text.splitlines():
        if line.lstrip().startswith("```"):
            is_fenced = not is_fenced
            blocks.append([])
        elif is_fenced or line.startswith("    ") or not line:
            blocks[-1].append(line.strip())
        else:
            blocks.append([])
    return blocks


def commands_in(text: str) -> list[Command]:
    commands = []
    for block in code_blocks(text):
        shown = []
        for line in block:
            if line.startswith("$ "):
                shown = []
                commands.append(Command(line.removeprefix("$ "), shown))
            elif re.match(r"(sudo )?(\S*/)?(pxtop|bootstrap)( |$)", line):
                raise ValueError(f"this command lacks its '$ ', and would not be run: {line}")
            else:
                shown.append(line)
    return commands


def commands_of(page: Path) -> list[Command]:
    return commands_in(page.read_text(encoding="utf-8"))

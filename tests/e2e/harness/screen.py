"""A pseudo-terminal, and what a person would see on it."""

import fcntl
import os
import pty
import re
import struct
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

_TOKEN = re.compile(r"\x1b\[(\??\d*)([A-Za-z])|(.)", re.DOTALL)


@dataclass
class Screen:
    """It knows the few sequences that live lines need, and fails on any other."""

    columns: int
    lines: list[str] = field(default_factory=lambda: [""])
    # The lines from the cursor down, each time that they had been redrawn.
    frames: list[list[str]] = field(default_factory=list)

    def show(self, text: str) -> None:
        row, column, wraps = 0, 0, True
        for count, command, character in _TOKEN.findall(text):
            if command == "A":
                row -= int(count)
                self.frames.append(self.lines[row:-1])
            elif command == "J":
                self.lines[row:] = [self.lines[row][:column]]
            elif command:
                assert count == "?7", count + command
                wraps = command == "h"
            elif character == "\r":
                column = 0
            else:
                if character == "\n" or (column == self.columns and wraps):
                    row, column = row + 1, 0
                    self.lines += [""] * (row + 1 - len(self.lines))
                if character != "\n":
                    self.lines[row] = self.lines[row][:column] + character + self.lines[row][column + 1 :]
                    column += 1


@contextmanager
def terminal(rows: int, columns: int) -> Iterator[tuple[int, int]]:
    """The person's end, and the program's end, which the caller closes once the program has it."""
    person, program = pty.openpty()
    fcntl.ioctl(program, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
    try:
        yield person, program
    finally:
        os.close(person)


def read_to_end(person: int) -> str:
    shown = b""
    # Linux reports the end of a pseudo-terminal as an error.
    with suppress(OSError):
        while more := os.read(person, 65536):
            shown += more
    return shown.decode()

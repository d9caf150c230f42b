"""Progress on a real pseudo-terminal."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from harness.cli import finish, offline
from harness.screen import Screen, read_to_end, terminal
from harness.settings import ROOT

RUN = ("run", str(ROOT / "examples/egress-enable.yaml"), "--engine", "sandbox")


def shown(folder: Path, rows: int, columns: int, kind: str = "xterm") -> str:
    cli = offline(folder)
    cli = replace(cli, endpoints={**cli.endpoints, "TERM": kind, "STEPBACK_SANDBOX": str(folder)})
    with terminal(rows, columns) as (person, program), cli.started(*RUN, terminal=program) as process:
        os.close(program)
        text = read_to_end(person)
        finish(process).report("done")
    return text


@pytest.mark.parametrize(("rows", "columns"), [(24, 160), (24, 80), (24, 30), (2, 12)])
def test_running_steps_have_live_lines_that_fit_and_leave_nothing_behind(
    tmp_path: Path, rows: int, columns: int
) -> None:
    screen = Screen(columns)
    screen.show(shown(tmp_path, rows, columns))

    assert max(len(frame) for frame in screen.frames) == min(2, rows - 1), "the two zones are built side by side"
    live = [line for frame in screen.frames for line in frame]
    assert all(len(line) < columns and re.match(r" *(\d+m)?\d+[ms] |and 2 more", line) for line in live), live
    assert columns < 30 or any("Waiting for" in line for line in live)

    lasting = "".join(screen.lines)
    assert lasting.startswith("Change `")
    assert lasting.count("did         Create a NAT gateway") == 2, lasting
    assert "waiting" not in lasting.lower()
    assert "running" not in lasting


def test_a_dumb_terminal_gets_the_plain_lines_of_a_log(tmp_path: Path) -> None:
    text = shown(tmp_path, 24, 80, "dumb")
    assert "\x1b" not in text
    assert "  waiting  " in text

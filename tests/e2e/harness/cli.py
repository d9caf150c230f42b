"""Runs the `stepback` binary."""

import json
import os
import pty
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .settings import TARGET, Json, environment
from .waiting import PATIENCE_SECONDS

# A request stands for the path of a file that holds it.
Argument = str | Json


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str

    def expect(self, status: int) -> "Result":
        assert self.status == status, f"exit status {self.status}, not {status}\n{self.stderr}\n{self.stdout}"
        return self

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)

    def report(self, outcome: str) -> Json:
        """The result document, which must have this outcome and its exit status."""
        report: Json = self.expect({"invalid": 2, "refused": 3, "rolled-back": 4, "stuck": 5}.get(outcome, 0)).json
        assert report["outcome"] == outcome, self.stdout
        return report


def finish(process: subprocess.Popen[str]) -> Result:
    stdout, stderr = process.communicate(timeout=PATIENCE_SECONDS)
    return Result(process.returncode, stdout, stderr or "")


@dataclass(frozen=True)
class Cli:
    folder: Path
    endpoints: dict[str, str]
    flags: tuple[str, ...] = ()
    program: Path = TARGET / "debug/stepback"
    format: tuple[str, ...] = ("--json",)

    def using(self, *flags: str) -> "Cli":
        return replace(self, flags=self.flags + flags)

    def _word(self, argument: Argument) -> str:
        if isinstance(argument, str):
            return argument
        with tempfile.NamedTemporaryFile("w", suffix=".json", dir=self.folder, delete=False) as file:
            json.dump(argument, file)
        return file.name

    @contextmanager
    def started(self, *arguments: Argument, terminal: int | None = None) -> Iterator[subprocess.Popen[str]]:
        with subprocess.Popen(
            [str(self.program), *map(self._word, arguments), *self.flags, *self.format],
            env=environment(self.folder, **self.endpoints),
            cwd=self.folder,
            stdin=subprocess.DEVNULL if terminal is None else terminal,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if terminal is None else terminal,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def __call__(self, *arguments: Argument) -> Result:
        with self.started(*arguments) as process:
            return finish(process)

    def text(self, *arguments: Argument) -> Result:
        """Runs a command without `--json`."""
        return replace(self, format=())(*arguments)

    def run(self, request: Json, *flags: str) -> Result:
        return self("run", request, "--yes", *flags)

    def on_terminal(self, *arguments: Argument, answer: str) -> Result:
        """Gives every question that answer. The result's `stderr` is what the terminal showed."""
        keyboard, terminal = pty.openpty()
        shown, answered = b"", 0
        try:
            with self.started(*arguments, terminal=terminal) as process:
                for _ in range(PATIENCE_SECONDS * 10):
                    has_ended = process.poll() is not None
                    while select.select([keyboard], [], [], 0.1)[0]:
                        shown += os.read(keyboard, 65536)
                    if has_ended:
                        break
                    if shown.count(b"[y/N]") > answered:
                        answered += 1
                        os.write(keyboard, f"{answer}\n".encode())
                return replace(finish(process), stderr=shown.decode())
        finally:
            os.close(keyboard)
            os.close(terminal)


def offline(folder: Path) -> Cli:
    """For commands that need no endpoint. Port 0 is never open, so a stray call would fail."""
    return Cli(folder, {"AWS_ENDPOINT_URL": "http://127.0.0.1:0"})


@contextmanager
def serving(folder: Path, *flags: str) -> Iterator[str]:
    with offline(folder).started("sandbox", "serve", "--port", "0", *flags) as process:
        assert process.stdout
        yield json.loads(process.stdout.readline())["endpoint_url"]
        process.send_signal(signal.SIGINT)
        finish(process).expect(0)


def direct(folder: Path, url: str) -> Cli:
    return Cli(folder, {"AWS_ENDPOINT_URL": url}, ("--engine", "direct"))

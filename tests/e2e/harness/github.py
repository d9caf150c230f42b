"""Runs the jobs of the example GitHub workflow here, with stand-ins for `gh` and the actions."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from .settings import ROOT, TARGET, Json, environment
from .waiting import PATIENCE_SECONDS

WORKFLOW: Json = yaml.safe_load((ROOT / "infra/examples/github-actions.yml").read_text())
MERGE, HEAD = "a" * 40, "b" * 40

# It answers only the calls that the real `gh` would answer for this one pull request.
GH = f"""#!/usr/bin/env bash
set -eu
case "$*" in
  "pr comment 7 --body-file "*) cp "$5" "$SERVER/comment.md" ;;
  "api repos/acme/network/commits/{MERGE}/pulls") cat "$SERVER/pulls.json" ;;
  "run list --workflow stepback --event pull_request --commit {HEAD} "*) echo '[{{"databaseId": 41, "attempt": 1}}]' ;;
  "run download 41 --name "*) cp "$SERVER/$5"/* . ;;
  *) echo "gh: unexpected call: $*" >&2; exit 1 ;;
esac
"""


@dataclass(frozen=True)
class Job:
    # The names of the steps that failed.
    failed: list[str]
    comment: str
    log: str


class Repository:
    """A repository with one pull request, number 7."""

    def __init__(self, folder: Path, endpoints: dict[str, str]) -> None:
        """`endpoints` has the URL of AWS for each role, by the name of the role's variable."""
        self._folder, self._endpoints = folder, endpoints
        self._server, self.checkout = folder / "github", folder / "checkout"
        for made in self._server, self.checkout:
            made.mkdir()
        (self._server / "gh").write_text(GH)
        (self._server / "gh").chmod(0o755)
        pull = {"number": 7, "merge_commit_sha": MERGE, "head": {"sha": HEAD}}
        (self._server / "pulls.json").write_text(json.dumps([pull]))

    def run(self, job: str) -> Job:
        temp, comment = Path(tempfile.mkdtemp(dir=self._folder)), self._server / "comment.md"
        comment.write_text("")
        context = {
            "github.repository": "acme/network",
            "github.token": "token",
            "github.event.number": "7",
            "github.run_attempt": "1",
            "runner.temp": str(temp),
        }

        def filled(values: Json) -> dict[str, str]:
            return {name: re.sub(r"\$\{\{ (\S+) }}", lambda m: context[m[1]], text) for name, text in values.items()}

        settings = filled(WORKFLOW["env"]) | self._runner_settings(temp)
        failed: list[str] = []
        log = ""
        for step in WORKFLOW["jobs"][job]["steps"]:
            action = step.get("uses", "").partition("@")[0]
            if step.get("name") == "Install stepback" or (failed and "!cancelled()" not in step.get("if", "")):
                continue
            if action == "aws-actions/configure-aws-credentials":
                settings["AWS_ENDPOINT_URL"] = self._endpoints[step["with"]["role-to-assume"].split()[1]]
            elif action == "actions/upload-artifact":
                artifact = filled(step["with"])
                (self._server / artifact["name"]).mkdir()
                shutil.copy(artifact["path"], self._server / artifact["name"])
            elif action != "actions/checkout":
                ran = subprocess.run(
                    ["bash", "-eo", "pipefail", "-c", step["run"]],
                    env=environment(self._folder, **settings, **filled(step.get("env", {}))),
                    cwd=self.checkout,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                    timeout=PATIENCE_SECONDS,
                )
                log += ran.stdout + ran.stderr
                failed += [step["name"]] if ran.returncode else []
                settings |= dict(line.split("=", 1) for line in (temp / "env").read_text().splitlines())
        return Job(failed, comment.read_text(), log)

    def _runner_settings(self, temp: Path) -> dict[str, str]:
        (temp / "env").touch()
        return {
            "PATH": f"{self._server}:{TARGET / 'debug'}:{os.environ['PATH']}",
            # Until a job has assumed a role, it reaches nothing. Port 0 is never open.
            "AWS_ENDPOINT_URL": "http://127.0.0.1:0",
            "SERVER": str(self._server),
            "RUNNER_TEMP": str(temp),
            "GITHUB_ENV": str(temp / "env"),
            "GITHUB_STEP_SUMMARY": str(temp / "summary"),
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_WORKFLOW": WORKFLOW["name"],
            "GITHUB_SHA": MERGE,
            "GITHUB_RUN_ID": "42",
            "GITHUB_RUN_ATTEMPT": "1",
        }

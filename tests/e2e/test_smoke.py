"""`scripts/smoke` on the emulators."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.cloud import Cloud
from harness.settings import ROOT, TARGET, environment, tool


def smoke(cloud: Cloud, folder: Path, account_id: str, **more: str) -> subprocess.CompletedProcess[str]:
    settings = environment(folder, **cloud.cli.endpoints, STEPBACK=str(TARGET / "debug/stepback"), **more)
    settings["PATH"] = f"{tool('awscli', 'aws').parent}{os.pathsep}{settings['PATH']}"
    command = [str(ROOT / "scripts/smoke"), account_id]
    return subprocess.run(command, env=settings, capture_output=True, text=True, timeout=900, check=False)


def test_it_refuses_another_account(cloud: Cloud, tmp_path: Path) -> None:
    assert smoke(cloud, tmp_path, "111122223333").returncode == 3
    assert cloud.account.resource_writes() == []


@pytest.mark.parametrize("engine", ["direct", "stepfunctions"])
def test_it_tries_every_workflow_and_leaves_nothing(cloud: Cloud, tmp_path: Path, engine: str) -> None:
    account = cloud.account
    # moto has no service-linked role to fall back on.
    role = account.client("iam").create_role(RoleName=f"batch-{engine}", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    if engine == "stepfunctions":
        lists = ("--parameter", "UpdatableStacks=*:stack/stepback-smoke-*", "--parameter", f"PassableRoles={role}")
        cloud.cli("install", "--yes", *lists).report("done")
    before = account.inventory()

    ran = smoke(cloud, tmp_path, account.id, SMOKE_SETTLE="1s", SMOKE_BATCH_ROLE=role)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    passed = [line.split() for line in ran.stdout.splitlines() if line.startswith("ok:")]
    assert len({words[1] for words in passed}) == 12
    assert {words[-1] for words in passed} == {engine}
    assert account.inventory() == before
    assert account.client("batch").describe_compute_environments()["computeEnvironments"] == []

"""An unpacked release archive, as its user has it. `scripts/release install` runs this, and `scripts/e2e` does not."""

import os
import platform
from dataclasses import replace
from pathlib import Path

import pytest

from bench.cold_start import require_answer
from harness.cloud import Cloud
from harness.settings import ROOT


def test_the_archive_installs_itself_and_its_functions_make_a_change(cloud: Cloud) -> None:
    release = Path(os.environ["E2E_RELEASE"])
    assert not release.is_relative_to(ROOT)
    cli, account = replace(cloud.cli, program=release / "stepback"), cloud.account
    site = account.add_site()
    before = account.inventory()

    # ministack starts the functions on this machine.
    cli("install", "--yes", "--architecture", platform.machine().replace("aarch64", "arm64")).report("done")
    report = cli.run(site.transaction()).report("done")
    assert (report["engine"], report["outputs"]["address"]["public_ip"]) == ("stepfunctions", site.assert_attached())

    cli("undo", report["id"], "--yes").report("done")
    assert account.inventory() == before
    cli("uninstall", "--yes").report("done")


@pytest.mark.parametrize(("architecture", "machine"), [("arm64", "aarch64"), ("x86_64", "x86_64")])
def test_a_function_of_each_architecture_starts_and_answers(architecture: str, machine: str, tmp_path: Path) -> None:
    zips = Path(os.environ["E2E_RELEASE"]) / "artifacts/functions" / architecture
    if not zips.exists():
        pytest.skip(f"the archive has no zips for {architecture}")
    # Debian has the emulator in `qemu-user`, and its libraries in packages such as `libc6-arm64-cross`.
    emulator = [] if machine == platform.machine() else [f"qemu-{machine}", "-L", f"/usr/{machine}-linux-gnu"]
    require_answer(zips / "stepback-ec2.zip", emulator, tmp_path)

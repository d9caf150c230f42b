"""`examples/alias-shift` on ministack: another crate's command adds its family to a stock installation."""

import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

from harness.cloud import Cloud
from harness.settings import TARGET
from harness.stacks import create_idle_function, parameters, resources

SHIFT = {"workflow": "alias-shift", "function": "checkout", "alias": "live", "version": 2, "steps": [10], "bake": "1s"}


def artifacts(folder: Path) -> str:
    """The folder that docs/extending.md describes, with this machine's debug build."""
    [architecture] = [one.name for one in (TARGET / "artifacts/functions").iterdir()]
    zips = folder / "functions" / architecture
    zips.mkdir(parents=True)
    subprocess.run(["strip", "-o", folder / "bootstrap", TARGET / "debug/alias-shift-functions"], check=True)
    with zipfile.ZipFile(zips / "alias-shift-functions.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(folder / "bootstrap", "bootstrap")
    (folder / "VERSION").write_text((TARGET / "artifacts/VERSION").read_text())
    return str(folder)


def test_its_family_is_added_on_request_runs_and_is_not_dropped(cloud: Cloud, tmp_path: Path) -> None:
    stock, own = cloud.cli, replace(cloud.cli, program=TARGET / "debug/alias-shift")
    aws_lambda, cloudformation = cloud.client("lambda"), cloud.client("cloudformation")
    arn = create_idle_function(aws_lambda, "checkout")
    for description in ("old", "new"):
        aws_lambda.update_function_configuration(FunctionName="checkout", Description=description)
        aws_lambda.publish_version(FunctionName="checkout")
    aws_lambda.create_alias(FunctionName="checkout", Name="live", FunctionVersion="1")

    def routing() -> tuple[str, dict[str, float]]:
        alias = aws_lambda.get_alias(FunctionName="checkout", Name="live")
        return alias["FunctionVersion"], alias.get("RoutingConfig", {}).get("AdditionalVersionWeights", {})

    def logical_ids() -> set[str]:
        return {one["LogicalResourceId"] for one in resources(cloudformation, "stepback")}

    stock("install", "--yes", "--workflows", "eip-attach").report("done")
    of_stock, install = logical_ids(), ("install", "--yes", "--artifacts", artifacts(tmp_path))
    own(*install).report("done")
    assert logical_ids() == of_stock
    assert "`stepback-alias-shift` is not installed" in own.run(SHIFT).expect(1).stderr

    own(*install, "--parameter", "EnableAliasShift=true", "--parameter", f"ShiftableFunctions={arn}").report("done")
    assert {"AliasesPart", "UpdateAliasRole"} <= logical_ids()
    report = own.run(SHIFT).report("done")
    assert (report["engine"], routing()) == ("stepfunctions", ("2", {}))
    assert report["id"] in [change["id"] for change in stock("list").expect(0).json]
    assert stock("show", report["id"]).report("done") == report
    own("undo", report["id"], "--yes").report("done")
    assert routing() == ("1", {})

    assert "EnableAliasShift" in stock("install", "--yes").expect(3).stderr
    assert parameters(cloudformation, "stepback")["EnableAliasShift"] == "true"
    own(*install, "--parameter", "EnableAliasShift=false").report("done")
    stock("install", "--yes").report("done")
    assert logical_ids() == of_stock
    site = cloud.account.add_site()
    stock.run(site.attach()).report("done")
    site.assert_attached()


def test_its_first_installation_enables_its_family(cloud: Cloud, tmp_path: Path) -> None:
    own = replace(cloud.cli, program=TARGET / "debug/alias-shift").using("--prefix", "first")
    own("install", "--yes", "--artifacts", artifacts(tmp_path)).report("done")
    assert "AliasesPart" in [one["LogicalResourceId"] for one in resources(cloud.client("cloudformation"), "first")]

"""`stepback sandbox serve`, as boto3, the AWS CLI and stepback itself see it."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from botocore.exceptions import ClientError

from harness.cli import Cli, Result, offline, serving
from harness.settings import ROOT, Json, client, environment, tool
from harness.waiting import PATIENCE_SECONDS, ended, eventually

# These are in crates/sandbox/src/sample.rs.
WEB = "i-0123456789abcdef0"
HOSTED_ZONE = "Z0EXAMPLE000000000001"
MACHINE = "arn:aws:states:us-east-1:123456789012:stateMachine:stepback-"

ATTACH = {"name": "web", "target": WEB, "dns": {"hosted_zone": "example.com", "record": "www.example.com"}}


def addresses(url: str) -> list[Json]:
    return client("ec2", url).describe_addresses()["Addresses"]


def ips_of_web(url: str) -> list[str]:
    return [address["PublicIp"] for address in addresses(url) if address.get("InstanceId") == WEB]


def test_boto3_creates_and_runs_a_state_machine_of_its_own(tmp_path: Path) -> None:
    states = {"Double": {"Type": "Pass", "Output": {"twice": "{% $states.input.number * 2 %}"}, "End": True}}
    definition = json.dumps({"QueryLanguage": "JSONata", "StartAt": "Double", "States": states})
    role = "arn:aws:iam::123456789012:role/any"
    with serving(tmp_path) as url:
        sfn = client("stepfunctions", url)
        machine = sfn.create_state_machine(name="double", definition=definition, roleArn=role)["stateMachineArn"]
        assert sfn.describe_state_machine(stateMachineArn=machine)["definition"] == definition

        arn = sfn.start_execution(stateMachineArn=machine, name="first", input='{"number": 21}')["executionArn"]
        assert json.loads(ended(sfn, arn)["output"]) == {"twice": 42}
        history = [event["type"] for event in sfn.get_execution_history(executionArn=arn)["events"]]
        assert history == ["ExecutionStarted", "PassStateEntered", "PassStateExited", "ExecutionSucceeded"]

        with pytest.raises(sfn.exceptions.ExecutionAlreadyExists):
            sfn.start_execution(stateMachineArn=machine, name="first")
        with pytest.raises(ClientError, match="InvalidDefinition"):
            sfn.create_state_machine(name="broken", definition="{}", roleArn=role)


def test_boto3_runs_a_workflow_and_reads_what_it_made(tmp_path: Path) -> None:
    with serving(tmp_path, "--lag", "0s") as url:
        sfn = client("stepfunctions", url)
        arn = sfn.start_execution(stateMachineArn=MACHINE + "eip-attach", input=json.dumps(ATTACH))["executionArn"]
        report = json.loads(ended(sfn, arn)["output"])

        assert ips_of_web(url) == [report["outputs"]["public_ip"]]
        records = client("route53", url).list_resource_record_sets(HostedZoneId=HOSTED_ZONE)["ResourceRecordSets"]
        [record] = [record for record in records if record["Name"] == "www.example.com."]
        assert record["ResourceRecords"] == [{"Value": report["outputs"]["public_ip"]}]

        pages = sfn.get_paginator("get_execution_history").paginate(executionArn=arn, maxResults=10)
        events = list(pages.search("events"))
        assert [event["id"] for event in events] == list(range(1, len(events) + 1))
        assert events[-1]["type"] == "ExecutionSucceeded"


def test_recovery_follows_a_stop_by_itself(tmp_path: Path) -> None:
    # Its gateways take minutes of simulated time, which leaves seconds to stop it in.
    request = json.dumps({"subnet_ids": ["subnet-0a000000000000002", "subnet-0b000000000000002"]})
    with serving(tmp_path, "--lag", "0s", "--speed", "10") as url:
        sfn, ec2, before = client("stepfunctions", url), client("ec2", url), addresses(url)
        started = sfn.start_execution(stateMachineArn=MACHINE + "egress-enable", name="halted", input=request)
        eventually("a gateway", lambda: ec2.describe_nat_gateways()["NatGateways"])
        sfn.stop_execution(executionArn=started["executionArn"])
        assert ended(sfn, started["executionArn"])["status"] == "ABORTED"

        Cli(tmp_path, {"AWS_ENDPOINT_URL": url})("watch", "halted").report("rolled-back")
        assert {gateway["State"] for gateway in ec2.describe_nat_gateways()["NatGateways"]} == {"deleted"}
        assert addresses(url) == before


def test_stepback_runs_against_it_and_the_state_stays(tmp_path: Path) -> None:
    with serving(tmp_path, "--lag", "0s") as url:
        cli = Cli(tmp_path, {"AWS_ENDPOINT_URL": url})
        report = cli("run", str(ROOT / "examples/eip-attach.yaml"), "--yes").report("done")
        assert ips_of_web(url) == [report["outputs"]["public_ip"]]

    listed = offline(tmp_path)("list", "--engine", "sandbox").expect(0).json
    assert [(change["id"], change["outcome"]) for change in listed] == [(report["id"], "done")]


def test_the_aws_cli_example_exits_as_stepback_does(tmp_path: Path) -> None:
    (tmp_path / "request.json").write_text(json.dumps(ATTACH))
    with serving(tmp_path, "--lag", "0s", "--fault", "ec2:AssociateAddress:deny@1") as url:

        def start_execution() -> Result:
            path = f"{tool('awscli', 'aws').parent}:{os.environ['PATH']}"
            ran = subprocess.run(
                [ROOT / "infra/examples/start-execution.sh", MACHINE + "eip-attach", tmp_path / "request.json"],
                env=environment(tmp_path, AWS_ENDPOINT_URL=url, PATH=path),
                capture_output=True,
                text=True,
                timeout=PATIENCE_SECONDS,
            )
            return Result(ran.returncode, ran.stdout, ran.stderr)

        before = addresses(url)
        assert start_execution().report("rolled-back")["cause"]["code"] == "UnauthorizedOperation"
        assert addresses(url) == before
        assert [start_execution().report("done")["outputs"]["public_ip"]] == ips_of_web(url)

"""One request file, with names and a variable, in two accounts of moto and on ministack."""

import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from harness.account import Account
from harness.cli import Cli, direct
from harness.cloud import Cloud
from harness.emulators import MINISTACK_ACCOUNT
from harness.proxy import Reply, Request
from harness.settings import REGION, ROOT
from harness.waiting import ended

EXAMPLE = ROOT / "examples/failover-by-name.yaml"


@pytest.fixture
def cli(account: Account, tmp_path: Path) -> Cli:
    return direct(tmp_path, account.proxy.url)


def add_service(account: Account, name: str) -> tuple[str, str, str]:
    """Gives its IP, the instance that holds that, and the standby. A terminated standby still has its name."""
    ec2 = account.ec2
    subnet = account.add_network().public[0]

    def launch(own: str) -> str:
        tags = [{"ResourceType": "instance", "Tags": [{"Key": "Name", "Value": own}]}]
        one = {"ImageId": "ami-12345678", "MinCount": 1, "MaxCount": 1}
        made = ec2.run_instances(SubnetId=subnet, TagSpecifications=tags, **one)
        return str(made["Instances"][0]["InstanceId"])

    ec2.terminate_instances(InstanceIds=[launch(f"{name}-standby")])
    primary, standby = launch(name), launch(f"{name}-standby")
    address = ec2.allocate_address(Domain="vpc")
    ec2.create_tags(Resources=[address["AllocationId"]], Tags=[{"Key": "Name", "Value": name}])
    ec2.associate_address(AllocationId=address["AllocationId"], InstanceId=primary)
    return address["PublicIp"], primary, standby


def test_one_file_fails_a_service_over_in_two_accounts(moto: str, tmp_path: Path) -> None:
    # As a pattern, the second name would match the bystander too.
    for service in ("shop", "a[p]?*"):
        with closing(Account(moto)) as account:
            other_ip, other_primary, _ = add_service(account, "api")
            ip, primary, standby = add_service(account, service)
            cli = direct(tmp_path, account.proxy.url)

            report = cli("run", str(EXAMPLE), "--var", f"service={service}", "--yes").report("done")
            holders = {own: address["InstanceId"] for own, address in account.addresses().items()}
            assert holders == {ip: standby, other_ip: other_primary}
            assert (report["account"], report["names"][standby]) == (account.id, f"{service}-standby")

            found = cli("why", f"{service}-standby").expect(0).json["resources"]
            assert [one["id"] for one in found if one["exists"]] == [standby]

            cli("undo", report["id"], "--yes").report("done")
            assert account.addresses()[ip]["InstanceId"] == primary


def test_a_failover_takes_the_address_from_an_instance_that_is_shutting_down(account: Account, cli: Cli) -> None:
    def hanging(_: Request, send: Callable[[], Reply]) -> Reply:
        reply = send()
        return replace(reply, body=reply.body.replace(b"<name>stopped</name>", b"<name>shutting-down</name>"))

    ip, primary, standby = add_service(account, "api")
    account.ec2.stop_instances(InstanceIds=[primary])
    account.proxy.layers.append(hanging)
    back = {"workflow": "eip-attach", "address": ip, "target": {"tags": {"Name": "api"}}, "plan_only": True}
    assert f"`{primary}` (api, shutting-down)" in cli.run(back).report("refused")["cause"]["message"]
    cli("run", str(EXAMPLE), "--yes").report("done")
    assert account.addresses()[ip]["InstanceId"] == standby


def test_tags_are_checked_even_if_ec2_ignores_the_filters(account: Account, cli: Cli) -> None:
    ignored: set[str] = set()

    def unfiltered(request: Request, send: Callable[[], Reply]) -> Reply:
        if not any(value.startswith("tag:") for value in request.fields.values()):
            return send()
        ignored.add(request.call.action)
        body = urlencode({name: value for name, value in request.fields.items() if not name.startswith("Filter.")})
        headers = {
            "authorization": f"AWS4-HMAC-SHA256 Credential=test/20300101/{REGION}/ec2/aws4_request",
            "content-type": "application/x-www-form-urlencoded",
        }
        return account.proxy.answer("POST", request.path, headers, body.encode())

    other_ip, other_primary, _ = add_service(account, "shop")
    ip, _, standby = add_service(account, "api")
    account.proxy.layers.append(unfiltered)
    cli("run", str(EXAMPLE), "--yes").report("done")
    holders = {own: address["InstanceId"] for own, address in account.addresses().items()}
    assert holders == {ip: standby, other_ip: other_primary}
    assert ignored == {"DescribeAddresses", "DescribeInstances", "DescribeNetworkInterfaces"}
    assert [one["id"] for one in cli("why", "api-standby").expect(0).json["resources"] if one["exists"]] == [standby]


def test_a_write_whose_reply_cannot_be_read_is_not_taken_for_one_that_failed(account: Account, cli: Cli) -> None:
    def garbling(request: Request, send: Callable[[], Reply]) -> Reply:
        reply = send()
        if request.call.action != "AllocateAddress":
            return reply
        return replace(reply, body=reply.body.replace(b"<publicIp>", b"<publicIp>&unknown;"))

    request = {**account.add_site().attach(), "settle": "1s"}
    account.proxy.layers.append(garbling)
    report = cli.run(request).report("done")
    assert list(account.addresses()) == [report["outputs"]["public_ip"]]


def test_the_state_machine_resolves_what_the_console_sends(cloud: Cloud) -> None:
    cloud.cli("install", "--yes").report("done")
    ip, _, standby = add_service(cloud.account, "{% $x %}")
    request = {**yaml.safe_load(EXAMPLE.read_text()), "vars": {"service": "{% $x %}"}}

    machines = cloud.client("stepfunctions")
    arn = f"arn:aws:states:{REGION}:{MINISTACK_ACCOUNT}:stateMachine:stepback-eip-attach"
    started = machines.start_execution(stateMachineArn=arn, input=json.dumps(request))
    assert ended(machines, started["executionArn"])["status"] == "SUCCEEDED"
    assert cloud.account.addresses()[ip]["InstanceId"] == standby

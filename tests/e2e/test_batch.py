"""`batch-replace` and `batch-delete` with `--engine direct` on moto.

moto's Batch finishes every write at once, lets an environment go while a queue uses it, and needs Docker for jobs.
So these check the calls, their order and their result. Jobs, canaries and Batch's refusals are left to the sandbox.
"""

import json
from pathlib import Path

import pytest

from harness.account import Account, Farm
from harness.cli import Cli, direct


@pytest.fixture
def cli(account: Account, tmp_path: Path) -> Cli:
    return direct(tmp_path, account.proxy.url)


@pytest.fixture
def farm(account: Account) -> Farm:
    return account.add_farm()


def test_a_security_group_is_added_once_and_the_name_serves_twice_more(account: Account, farm: Farm, cli: Cli) -> None:
    before, request = farm.inventory(), {**farm.replace(security_group_ids=farm.groups[:2]), "keep_old": False}

    report = cli.run(request).report("done")
    name = farm.assert_replaced(before, farm.groups[:2])
    assert list(farm.environments()) == [name]
    assert report["outputs"] == {"compute_environment": name, "queues": [farm.name]}

    assert cli.run(request).report("unchanged")["outputs"] == report["outputs"]
    assert account.resource_writes() == [
        "createcomputeenvironment",
        "updatejobqueue",
        "updatecomputeenvironment",
        "updatejobqueue",
        "deletecomputeenvironment",
    ]

    for groups in (farm.groups[:3], farm.groups[3:]):
        cli.run({**farm.replace(security_group_ids=groups), "keep_old": False}).report("done")
        assert list(farm.environments()) == [farm.assert_replaced(before, groups)]


def test_a_kept_environment_gets_its_place_back_by_undo(farm: Farm, cli: Cli) -> None:
    before = farm.inventory()

    report = cli.run({**farm.replace(security_group_ids=farm.groups[:2]), "keep_old": True}).report("done")
    farm.assert_replaced(before, farm.groups[:2])
    assert farm.environments()[farm.name] == {**before["environments"][farm.name], "state": "DISABLED"}

    cli("undo", report["id"], "--yes").report("done")
    assert farm.inventory() == before


def test_a_drain_past_its_timeout_rolls_back_and_ends_no_task(account: Account, farm: Farm, cli: Cli) -> None:
    before, ecs = farm.inventory(), account.client("ecs")
    # A job is a task in the environment's cluster. moto counts those of a service without running them.
    cluster = before["environments"][farm.name]["ecsClusterArn"]
    ecs.register_task_definition(family="job", containerDefinitions=[{"name": "job", "image": "job", "memory": 64}])
    ecs.create_service(cluster=cluster, serviceName="jobs", taskDefinition="job", desiredCount=2)

    report = cli.run({**farm.replace(security_group_ids=farm.groups[:2]), "drain_timeout": "2s"}).report("rolled-back")
    assert report["cause"]["code"] == "DrainTimeout"
    assert f"Jobs running on `{farm.name}`: 2" in report["cause"]["message"]
    assert farm.inventory() == before
    assert {call.service for call in account.proxy.writes if call.is_on_resources} == {"batch"}


def test_an_update_in_place_that_does_not_read_back_is_not_done(account: Account, farm: Farm, cli: Cli) -> None:
    """moto accepts new compute resources and ignores them, where AWS would apply them."""
    before = farm.inventory()

    report = cli.run(farm.replace(max_vcpus=32)).report("rolled-back")
    assert "is not as it was set" in report["cause"]["message"]
    assert set(account.resource_writes()) == {"updatecomputeenvironment"}
    assert farm.inventory() == before


def test_the_last_environment_of_a_queue_goes_only_with_the_queue(account: Account, farm: Farm, cli: Cli) -> None:
    [reason] = cli.run(farm.delete()).report("refused")["reasons"]
    assert f"Queue `{farm.name}` would be left without compute" in reason["message"]
    assert account.resource_writes() == []

    request = {**farm.delete(), "delete_queues": True}
    assert cli.run(request).report("done")["outputs"]["deleted_queues"] == [farm.name]
    assert farm.inventory() == {"environments": {}, "queues": []}

    cli.run(request).report("unchanged")
    assert account.resource_writes() == [
        "updatejobqueue",
        "updatecomputeenvironment",
        "deletejobqueue",
        "deletecomputeenvironment",
    ]


def test_an_idle_environment_is_kept_with_an_expiry_until_it_is_undone_or_deleted(farm: Farm, cli: Cli) -> None:
    before, request = farm.inventory(), farm.replace(security_group_ids=farm.groups[:2])

    report = cli.run(request).report("done")
    old = farm.environments()[farm.name]
    assert (old["state"], old["tags"]["ExpiresBy"]) == ("DISABLED", report["outputs"]["kept"]["expires_by"])
    cli("undo", report["id"], "--yes").report("done")
    assert farm.inventory() == before

    outputs = cli.run(request).report("done")["outputs"]
    deletion = json.loads(outputs["kept"]["delete_with"].split("'")[1])
    cli.run({**deletion, "settle": "1s"}).report("done")
    assert list(farm.environments()) == [outputs["compute_environment"]]


def test_the_environment_of_a_stack_is_not_deleted(account: Account, farm: Farm, cli: Cli) -> None:
    model = farm.environments()[farm.name]
    properties = {
        "ComputeEnvironmentName": "stacked",
        "Type": "MANAGED",
        "ServiceRole": model["serviceRole"],
        "ComputeResources": model["computeResources"],
    }
    template = {"Resources": {"Farm": {"Type": "AWS::Batch::ComputeEnvironment", "Properties": properties}}}
    account.client("cloudformation").create_stack(StackName="data", TemplateBody=json.dumps(template))

    [reason] = cli.run({**farm.delete(), "compute_environment": "stacked"}).report("refused")["reasons"]
    assert (reason["code"], "stack `data`" in reason["message"]) == ("Managed", True)
    assert account.resource_writes() == []

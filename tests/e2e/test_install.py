"""`install` and `uninstall` on ministack. Each test has a prefix of its own."""

import json
import re
import signal

from harness.cli import finish
from harness.cloud import Cloud, subscribed_queue
from harness.settings import ROOT
from harness.stacks import create_idle_function, parameters, resources, stack
from harness.waiting import eventually

ONE_WORKFLOW = ("--workflows", "eip-attach")


def machines(cloud: Cloud, prefix: str) -> set[str]:
    names = [one["name"] for one in cloud.client("stepfunctions").list_state_machines()["stateMachines"]]
    return {name.removeprefix(f"{prefix}-") for name in names if name.startswith(f"{prefix}-")}


def roles(cloud: Cloud, prefix: str) -> set[str]:
    everything = resources(cloud.client("cloudformation"), prefix)
    return {one["LogicalResourceId"] for one in everything if one["ResourceType"] == "AWS::IAM::Role"}


def create_imitation(cloud: Cloud, prefix: str, version: str, defaults: dict[str, str]) -> None:
    """A stack that `install` takes for an installation of this version, with these parameters."""
    cloudformation = cloud.client("cloudformation")
    template = {
        "Description": json.loads((ROOT / "infra/stepback.template.json").read_text())["Description"],
        "Parameters": {name: {"Type": "String", "Default": value} for name, value in defaults.items()},
        "Resources": {"StuckTopic": {"Type": "AWS::SNS::Topic"}},
        "Outputs": {"Version": {"Value": version}},
    }
    cloudformation.create_stack(StackName=prefix, TemplateBody=json.dumps(template))
    cloudformation.get_waiter("stack_create_complete").wait(StackName=prefix, WaiterConfig={"Delay": 1})


def test_with_nothing_installed_it_names_the_ways_on(cloud: Cloud) -> None:
    cli = cloud.cli.using("--prefix", "absent")
    for result in (cli.run(cloud.account.add_site().attach()), cli("list")):
        message = result.expect(1).stderr
        assert all(way in message for way in ("stepback install", "--engine direct", "--engine sandbox")), message
    assert not cli("doctor").expect(1).json["healthy"]
    cli("uninstall", "--yes").report("unchanged")


def test_the_ledger_of_direct_outlives_installing_and_uninstalling(cloud: Cloud) -> None:
    cli, site = cloud.cli.using("--prefix", "again"), cloud.account.add_site()
    before = cloud.account.inventory()
    change = cli.run(site.attach(), "--engine", "direct").report("done")["id"]

    cli("install", "--yes", "--reason", "OPS-1", *ONE_WORKFLOW).report("done")
    cli("install", "--yes", "--reason", "OPS-2").report("unchanged")
    assert re.search(r"was installed at \S+ by arn:\S+: OPS-1", cli("doctor").expect(0).stdout)
    backups = cloud.client("dynamodb").describe_continuous_backups(TableName="again-ledger")
    recovery = backups["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"]
    assert recovery["PointInTimeRecoveryStatus"] == "ENABLED"

    cli("uninstall", "--yes", "--reason", "OPS-3").report("done")
    assert machines(cloud, "again") == set()
    assert re.search(r"was uninstalled at \S+ by arn:\S+: OPS-3", cli("doctor").expect(1).stdout)

    cli("install", "--yes", *ONE_WORKFLOW).report("done")
    cli("undo", change, "--yes").report("done")
    assert cloud.account.inventory() == before


def test_a_failed_first_try_gives_its_cause_and_is_no_obstacle(cloud: Cloud) -> None:
    cli = cloud.cli.using("--prefix", "failed")
    # The function of this name in the part `addresses` collides with it.
    create_idle_function(cloud.client("lambda"), "failed-Addresses-SetRecord")

    _, _, error = cli("install", "--yes", *ONE_WORKFLOW).expect(1).stderr.partition("error: ")
    assert all(
        text in error for text in ("ROLLBACK_COMPLETE", "(AWS::Lambda::Function)", "SetRecord already exists")
    ), error
    assert stack(cloud.client("cloudformation"), "failed")["StackStatus"] == "ROLLBACK_COMPLETE"

    cloud.client("lambda").delete_function(FunctionName="failed-Addresses-SetRecord")
    cli("install", "--yes", *ONE_WORKFLOW).report("done")
    assert machines(cloud, "failed") == {"eip-attach", "plan", "recover"}


def test_a_workflow_that_is_left_out_has_no_roles_until_it_is_added(cloud: Cloud) -> None:
    cli, network = cloud.cli.using("--prefix", "some"), cloud.account.add_network()
    of_egress = {"EgressEnableStateMachineRole", "CreateNatGatewayRole", "CreateRouteRole"}

    cli("install", "--yes", *ONE_WORKFLOW).report("done")
    assert machines(cloud, "some") == {"eip-attach", "plan", "recover"}
    assert roles(cloud, "some") & {*of_egress, "AssociateAddressRole"} == {"AssociateAddressRole"}
    assert "`some-egress-enable` is not installed" in cli.run(network.enable()).expect(1).stderr
    assert cli("doctor").expect(0).json["healthy"]

    cli("install", "--yes", "--workflows", "eip-attach,egress-enable").report("done")
    assert of_egress <= roles(cloud, "some")
    cli.run(network.enable()).report("done")
    network.assert_egress()


def test_an_open_change_holds_off_an_upgrade_and_an_uninstall(cloud: Cloud) -> None:
    cli, site = cloud.cli.using("--prefix", "busy"), cloud.account.add_site()
    upgrade = ("install", "--yes", "--parameter", "LogRetentionDays=7")
    cli("install", "--yes", *ONE_WORKFLOW).report("done")

    with cloud.account.proxy.pausing_after("AssociateAddress") as pause:
        change = cli.run(site.attach(), "--detach").expect(0).json["id"]
        pause.await_beginning()
        assert change in cli(*upgrade).expect(3).stderr
        assert change in cli("uninstall", "--yes").expect(3).stderr
    assert stack(cloud.client("cloudformation"), "busy")["StackStatus"] == "CREATE_COMPLETE"
    cli("watch", change).report("done")
    site.assert_attached()

    cli(*upgrade).report("done")
    assert parameters(cloud.client("cloudformation"), "busy")["LogRetentionDays"] == "7"


def test_a_change_that_starts_during_an_upgrade_is_refused(cloud: Cloud) -> None:
    cli, site = cloud.cli.using("--prefix", "upgraded"), cloud.account.add_site()
    cli("install", "--yes", *ONE_WORKFLOW).report("done")
    key = {"pk": {"S": "installation"}, "sk": {"S": "upgrade"}}

    def has_notice() -> bool:
        return "Item" in cloud.client("dynamodb").get_item(TableName="upgraded-ledger", Key=key)

    with cli.started("install", "--yes", "--parameter", "LogRetentionDays=7") as upgrade:
        eventually("the notice of the upgrade", has_notice)
        upgrade.send_signal(signal.SIGSTOP)
        eventually(
            "the stack to be idle",
            lambda: stack(cloud.client("cloudformation"), "upgraded")["StackStatus"].endswith("_COMPLETE"),
        )
        assert cli.run(site.attach()).report("refused")["cause"]["code"] == "Upgrading"
        upgrade.send_signal(signal.SIGCONT)
        finish(upgrade).report("done")
    assert not has_notice()


def test_an_older_version_is_not_put_over_a_newer_one(cloud: Cloud) -> None:
    create_imitation(cloud, "newer", "999.0.0", {"ArtifactPrefix": "999.0.0-0"})

    assert "999.0.0 is installed" in cloud.cli("install", "--yes", "--prefix", "newer").expect(3).stderr
    assert parameters(cloud.client("cloudformation"), "newer") == {"ArtifactPrefix": "999.0.0-0"}


def test_a_workflow_that_this_program_does_not_know_is_not_removed(cloud: Cloud) -> None:
    installed = {"ArtifactPrefix": "0.0.1-0", "EnableQueuePurge": "true"}
    create_imitation(cloud, "extended", "0.0.1", installed)

    assert "EnableQueuePurge" in cloud.cli("install", "--yes", "--prefix", "extended").expect(3).stderr
    assert parameters(cloud.client("cloudformation"), "extended") == installed


def test_a_stuck_change_reaches_its_topic_and_chat(cloud: Cloud) -> None:
    cli, site, sqs = cloud.cli.using("--prefix", "heard"), cloud.account.add_site(), cloud.client("sqs")
    outputs = cli("install", "--yes", *ONE_WORKFLOW).report("done")["outputs"]
    stuck, chat = (subscribed_queue(cloud, outputs[topic]) for topic in ("StuckTopic", "ChatTopic"))

    with cloud.account.proxy.denying("AssociateAddress"):
        change = cli.run({**site.attach(), "on_failure": "hold", "reason": "Ticket 7"}).report("stuck")["id"]

    [message] = eventually("the topic's message", lambda: sqs.receive_message(QueueUrl=stuck).get("Messages"))
    assert json.loads(json.loads(message["Body"])["Message"])["detail"]["id"] == change
    [message] = eventually("the message for chat", lambda: sqs.receive_message(QueueUrl=chat).get("Messages"))
    posted = json.loads(json.loads(message["Body"])["Message"])
    assert (posted["version"], posted["source"]) == ("1.0", "custom")
    assert "Started by `arn:aws:" in posted["content"]["description"]
    assert "`Ticket 7`" in posted["content"]["description"]
    assert f"`stepback resume {change} --region " in posted["content"]["nextSteps"][0]
    cli("undo", change, "--yes").report("done")

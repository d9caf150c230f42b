"""`revert_after` and `keep`: by ministack's scheduler, and by `recover` under `direct`."""

import json
from pathlib import Path

from harness.account import Account
from harness.cli import direct
from harness.cloud import Cloud, subscribed_queue
from harness.waiting import ended, eventually


def test_the_scheduler_reverts_a_change_unless_it_is_kept_and_a_refusal_reaches_the_topic(cloud: Cloud) -> None:
    cli, account, sfn = cloud.cli, cloud.account, cloud.client("stepfunctions")
    outputs = cli("install", "--yes", "--workflows", "subnet-route").report("done")["outputs"]
    alarms, network = subscribed_queue(cloud, outputs["StuckTopic"]), account.add_network()
    kept, reverted = (account.add_network().move() for _ in range(2))
    overtaken, later = network.move(), network.move()

    def schedules() -> int:
        return len(cloud.client("scheduler").list_schedules(GroupName="stepback-reverts")["Schedules"])

    cli.run({**kept, "revert_after": "30s"}, "--id", "kept").report("done")
    assert schedules() == 1
    for command in (["uninstall"], ["install", "--workflows", "eip-attach"]):
        assert "`kept` (subnet-route) reverts at" in cli(*command, "--yes").expect(3).stderr
    assert cli("keep", "kept", "--yes").report("done")["keeps"] == "kept"
    cli.run({**overtaken, "revert_after": "30s"}, "--id", "overtaken").report("done")
    cli.run(later).report("done")
    wanted = account.inventory()

    assert cli.run({**reverted, "revert_after": "1s"}, "--id", "reverted").report("done")["reverts_at"]
    eventually("all schedules to fire", lambda: schedules() == 0)
    revert = eventually("the revert", lambda: cli("show", "reverted").expect(0).json.get("undone_by"))

    sqs = cloud.client("sqs")
    [message] = eventually("the topic's message", lambda: sqs.receive_message(QueueUrl=alarms).get("Messages"))
    refused = json.loads(json.loads(message["Body"])["Message"])["detail"]
    assert (refused["outcome"], refused["undoes"]) == ("refused", "overtaken")

    triggers = [json.loads(ended(sfn, one["executionArn"])["input"]) for one in cloud.executions("recover")]
    assert sorted(one["only"] for one in triggers if "only" in one) == [["kept"], ["overtaken"], ["reverted"]]
    assert cli("show", revert).report("done")["is_revert"]
    assert account.inventory() == wanted
    assert account.inventory()["tables"][kept["route_table_id"]][1] == [kept["subnet_id"]]
    assert "reverts_at" not in cli("show", "kept").report("done")


def test_recover_reverts_a_direct_change(account: Account, tmp_path: Path) -> None:
    cli, move = direct(tmp_path, account.proxy.url), account.add_network().move()
    before = account.inventory()

    cli.run({**move, "revert_after": "1s"}, "--id", "brief").report("done")
    assert account.inventory() != before
    [revert] = eventually("the revert", lambda: cli("recover", "--yes").expect(0).json)
    assert (revert["outcome"], revert["undoes"], revert["is_revert"]) == ("done", "brief", True)
    assert account.inventory() == before

"""`--engine direct` on moto."""

import signal
from pathlib import Path

import pytest

from harness.account import Account
from harness.cli import Cli, direct, finish
from harness.waiting import await_stop_request


@pytest.fixture
def cli(account: Account, tmp_path: Path) -> Cli:
    return direct(tmp_path, account.proxy.url)


def test_an_address_with_dns_is_attached_once_and_undone(account: Account, cli: Cli) -> None:
    site = account.add_site()
    before = account.inventory()

    report = cli.run(site.attach()).report("done")
    assert (report["engine"], report["account"]) == ("direct", account.id)
    assert list(account.addresses()) == [site.assert_attached()] == [report["outputs"]["public_ip"]]

    cli.run(site.attach()).report("unchanged")
    assert account.resource_writes() == ["AllocateAddress", "AssociateAddress", "ChangeResourceRecordSets"]

    cli("undo", report["id"], "--yes").report("done")
    assert account.inventory() == before


def test_egress_in_two_zones_is_built_once_and_undone(account: Account, cli: Cli) -> None:
    network = account.add_network()
    before = account.inventory()

    report = cli.run(network.enable()).report("done")
    assert sorted(network.assert_egress()) == sorted(account.addresses())

    writes = account.resource_writes()
    cli.run(network.enable()).report("unchanged")
    assert account.resource_writes() == writes

    cli("undo", report["id"], "--yes").report("done")
    assert account.inventory() == before


def test_undo_is_refused_while_a_later_change_depends_on_the_work(account: Account, cli: Cli) -> None:
    network = account.add_network()
    before = account.inventory()
    shared = {**network.enable(), "gateways": "single", "public_subnet_ids": network.public[:1]}
    first, second = (cli.run({**shared, "subnet_ids": [subnet]}).report("done") for subnet in network.private)
    [gateway] = network.gateways()
    assert network.exits() == dict.fromkeys(network.private, gateway)

    writes = account.resource_writes()
    refusal = cli("undo", first["id"], "--yes").report("refused")
    assert second["id"] in refusal["reasons"][0]["message"]
    assert account.resource_writes() == writes

    cli("undo", second["id"], "--yes").report("done")
    cli("undo", first["id"], "--yes").report("done")
    assert account.inventory() == before


def test_release_removes_the_record_first_and_the_address_last(account: Account, cli: Cli) -> None:
    site = account.add_site()
    before = account.inventory()
    cli.run(site.attach()).report("done")

    cli.run(site.release()).report("done")
    assert account.resource_writes()[3:] == ["ChangeResourceRecordSets", "DisassociateAddress", "ReleaseAddress"]
    assert account.inventory() == before


def test_egress_comes_back_with_the_same_ips_unless_they_are_released(account: Account, cli: Cli) -> None:
    network = account.add_network()
    cli.run(network.enable()).report("done")
    ips = network.assert_egress()

    cli.run(network.disable()).report("done")
    network.assert_no_egress()
    assert sorted(account.addresses()) == sorted(ips)

    network.free_addresses_of_deleted_gateways()
    cli.run(network.enable()).report("done")
    assert network.assert_egress() == ips

    cli.run({**network.disable(), "release_addresses": True}).report("done")
    network.assert_no_egress()
    assert account.addresses() == {}


def test_a_full_quota_refuses_before_any_write(account: Account, cli: Cli) -> None:
    network = account.add_network()
    for _ in range(4):
        account.ec2.allocate_address(Domain="vpc")

    assert cli.run(network.enable()).report("refused")["cause"]["kind"] == "QuotaExceeded"
    assert account.resource_writes() == []


def test_plan_creates_nothing_not_even_the_table(account: Account, cli: Cli) -> None:
    for request in (account.add_site().attach(), account.add_network().enable()):
        assert cli("plan", request).report("planned")["plan"]["steps"]
    assert account.proxy.writes == []
    assert account.client("dynamodb").list_tables()["TableNames"] == []


def test_without_a_terminal_it_needs_yes(account: Account, cli: Cli) -> None:
    assert "--yes" in cli("run", account.add_site().attach()).expect(2).stderr
    assert account.proxy.writes == []


def test_on_a_terminal_it_shows_the_plan_and_obeys_the_answer(account: Account, cli: Cli) -> None:
    site = account.add_site()

    declined = cli.on_terminal("run", site.attach(), answer="n").expect(3)
    plan, question, _ = declined.stderr.partition("[y/N]")
    assert question
    assert all(text in plan for text in ("Allocate an address", site.instance, site.domain, account.id))
    assert account.proxy.writes == []

    cli.on_terminal("run", site.attach(), answer="y").report("done")
    site.assert_attached()


def test_ctrl_c_halfway_rolls_back(account: Account, cli: Cli) -> None:
    site = account.add_site()
    before = account.inventory()

    with account.proxy.pausing_after("AssociateAddress") as pause, cli.started("run", site.attach(), "--yes") as run:
        pause.await_beginning()
        run.send_signal(signal.SIGINT)
        await_stop_request(account.client("dynamodb"))
        pause.end()
        finish(run).report("rolled-back")

    assert account.inventory() == before


def test_a_transaction_whose_last_step_fails_takes_the_earlier_ones_back(account: Account, cli: Cli) -> None:
    site = account.add_site()
    before = account.inventory()

    with account.proxy.denying("AssociateAddress"):
        cause = cli.run(site.transaction()).report("rolled-back")["cause"]

    assert cause["code"] == "UnauthorizedOperation"
    in_order = ["CreateVpc", "CreateNatGateway", "DeleteNatGateway", "DeleteVpc"]
    assert [write for write in account.resource_writes() if write in in_order] == in_order
    assert account.inventory() == before


def test_an_alarm_rolls_back_if_it_fires_and_refuses_while_it_does(account: Account, cli: Cli) -> None:
    cloudwatch, move = account.client("cloudwatch"), account.add_network().move()
    metric = {"Namespace": "shop", "MetricName": "Errors", "Statistic": "Sum", "Period": 60, "EvaluationPeriods": 1}
    cloudwatch.put_metric_alarm(AlarmName="errors", Threshold=1, ComparisonOperator="GreaterThanThreshold", **metric)
    watched = {**move, "rollback_alarms": {"names": ["errors"], "for": "1s"}}
    before = account.inventory()

    with (
        account.proxy.pausing_after("ReplaceRouteTableAssociation") as pause,
        cli.started("run", watched, "--yes") as process,
    ):
        pause.await_beginning()
        cloudwatch.set_alarm_state(AlarmName="errors", StateValue="ALARM", StateReason="Too many")
        pause.end()
        cause = finish(process).report("rolled-back")["cause"]
    assert (cause["code"], "Too many" in cause["message"]) == ("AlarmFired", True)
    assert cli.run(watched).report("refused")["cause"]["code"] == "AlarmFiring"
    assert account.inventory() == before

    cloudwatch.set_alarm_state(AlarmName="errors", StateValue="OK", StateReason="Few")
    cli.run(watched).report("done")
    assert account.inventory()["tables"][move["route_table_id"]][1] == [move["subnet_id"]]

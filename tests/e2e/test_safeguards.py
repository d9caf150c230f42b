"""Approval, guards and rehearsal with `--engine direct`, on moto."""

from pathlib import Path

import pytest

from harness.account import Account
from harness.cli import Cli, direct, finish
from harness.waiting import eventually


@pytest.fixture
def cli(account: Account, tmp_path: Path) -> Cli:
    return direct(tmp_path, account.proxy.url)


def await_proposal(cli: Cli, change: str) -> None:
    eventually("the proposal", lambda: '"plan"' in cli("show", change).stdout)


def test_a_waiting_process_hears_of_a_rejection_and_of_an_approval(account: Account, cli: Cli) -> None:
    request = {**account.add_network().move(), "approval": True}
    for verb, outcome, writes in [("reject", "refused", 0), ("approve", "done", 1)]:
        with cli.started("run", request, "--yes", "--id", verb) as waiting:
            await_proposal(cli, verb)
            cli(verb, verb, "--yes", "--reason", "Seen").report("done")
            report = finish(waiting).report(outcome)
        assert [(act["act"], act["reason"]) for act in report["acts"]] == [(verb, "Seen")]
        assert len(account.resource_writes()) == writes
    assert account.id in report["approval"]["by"]


def test_approve_carries_a_change_on_whose_process_has_gone(account: Account, cli: Cli) -> None:
    request = {**account.add_network().move(), "approval": True}
    with cli.started("run", request, "--yes", "--id", "orphan"):
        await_proposal(cli, "orphan")
    report = cli("approve", "orphan", "--yes").report("done")
    assert [act["act"] for act in report["acts"]] == ["approve"]
    assert len(account.resource_writes()) == 1


def test_a_rehearsal_sends_no_write_and_needs_no_ledger(account: Account, cli: Cli) -> None:
    request = account.add_network().move()
    written = list(account.proxy.writes)

    rehearsed = cli("rehearse", request, "--seeds", "1").expect(0).json
    assert rehearsed["runs"] > 20
    assert not rehearsed["violations"]
    assert account.proxy.writes == written
    assert account.client("dynamodb").list_tables()["TableNames"] == []


def test_a_blank_guard_or_a_dropped_safeguard_writes_nothing(account: Account, cli: Cli) -> None:
    request = account.add_network().move()
    for guard in ("account", "expect_plan", "approval"):
        cli.run({**request, guard: None}).report("invalid")
    digest = cli("plan", {**request, "approval": True}).report("planned")["plan_digest"]
    assert cli.run(request, "--expect-plan", digest).report("refused")["cause"]["code"] == "PlanChanged"
    assert "There is no AWS profile" in cli.run(request, "--profile", "staging").expect(1).stderr
    assert account.resource_writes() == []


def test_an_id_that_was_undone_is_refused(account: Account, cli: Cli) -> None:
    request = account.add_network().move()
    cli.run(request, "--id", "once").report("done")
    cli("undo", "once", "--yes").report("done")
    assert cli.run(request, "--id", "once").report("refused")["cause"]["code"] == "Undone"
    assert cli("list").expect(0).json[0]["status"] == "undone"

"""A `direct` run is killed after each write in turn, and `recover` puts the account right.

A heartbeat must be 30 s old and recovery then waits 60 s, so the cases run side by side, in an account each.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.account import Account
from harness.cli import direct, finish
from harness.proxy import Call
from harness.settings import Json

LONGEST_SILENCE_SECONDS = 30

# More runs at once would queue at moto until their calls timed out.
at_work = threading.Semaphore(3)


@dataclass(frozen=True)
class Job:
    request: Json
    assert_done: Callable[[], object]
    addresses: int
    is_kill_point: Callable[[Call], bool]


def attach(account: Account) -> Job:
    site = account.add_site()
    return Job(site.attach(), site.assert_attached, 1, lambda _: True)


def egress(account: Account) -> Job:
    network = account.add_network()
    return Job(network.enable(), network.assert_egress, 2, lambda call: call.service == "ec2")


def kill_points(moto: str, folder: Path, prepare: Callable[[Account], Job]) -> list[Call]:
    with at_work, closing(Account(moto)) as account:
        job = prepare(account)
        direct(folder, account.proxy.url).run(job.request).report("done")
        return list(filter(job.is_kill_point, account.proxy.writes))


def kill_and_recover(moto: str, folder: Path, prepare: Callable[[Account], Job], number: int) -> str:
    """Gives the change's outcome, or `unopened`."""
    with closing(Account(moto)) as account:
        cli = direct(folder, account.proxy.url)
        with at_work:
            job = prepare(account)
            before = account.inventory()
            has_started = threading.Event()

            def kill(call: Call) -> None:
                if job.is_kill_point(call) and sum(map(job.is_kill_point, account.proxy.writes)) == number:
                    has_started.wait()
                    os.kill(process.pid, signal.SIGKILL)

            account.proxy.after_write = kill
            with cli.started("run", job.request, "--yes") as process:
                has_started.set()
                finish(process).expect(-signal.SIGKILL)

        time.sleep(LONGEST_SILENCE_SECONDS + 1)
        cli("recover", "--yes").expect(0)

        [outcome] = [change["outcome"] for change in cli("list").expect(0).json] or ["unopened"]
        if outcome != "done":
            assert outcome in ("unopened", "refused", "rolled-back")
            assert account.inventory() == before
            # It would wait for any lock that was left.
            with at_work:
                cli.run(job.request).report("done")
        job.assert_done()
        assert len(account.addresses()) == job.addresses
        return outcome


Sweep = dict[tuple[int, Call], Future[str]]


@pytest.fixture(scope="module")
def sweeps(moto: str, tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, Sweep]]:
    folder = tmp_path_factory.mktemp("kill")

    def start(prepare: Callable[[Account], Job]) -> Sweep:
        points = enumerate(kill_points(moto, folder, prepare), start=1)
        # Without Route 53's reply, recovery must wait two more minutes for the record, so that case goes first.
        points = sorted(points, key=lambda point: point[1].service != "route53")
        return {(n, call): pool.submit(kill_and_recover, moto, folder, prepare, n) for n, call in points}

    with ThreadPoolExecutor(max_workers=100) as pool:
        yield {"attach": start(attach), "egress": start(egress)}


def outcomes(sweep: Sweep) -> list[tuple[str, str]]:
    """Each write's service, with the outcome of a kill there."""
    failures = []
    for (number, call), case in sweep.items():
        if failure := case.exception():
            failure.add_note(f"killed after write {number}, {call.service}:{call.action}")
            failures.append(failure)
    if failures:
        raise BaseExceptionGroup("recovery did not put the account right", failures)
    return [(call.service, case.result()) for (_, call), case in sweep.items()]


def test_an_attach_killed_after_any_write_is_put_right(sweeps: dict[str, Sweep]) -> None:
    seen = outcomes(sweeps["attach"])
    assert [outcome for service, outcome in seen if service in ("ec2", "route53")] == ["rolled-back"] * 3
    assert {("dynamodb", "rolled-back"), ("dynamodb", "done")} <= set(seen)


def test_egress_killed_after_any_ec2_write_is_put_right(sweeps: dict[str, Sweep]) -> None:
    # Two addresses, two gateways, two routes, a table and its association.
    assert outcomes(sweeps["egress"]) == [("ec2", "rolled-back")] * 8


def test_recover_leaves_a_change_with_a_fresh_heartbeat_alone(account: Account, tmp_path: Path) -> None:
    cli, site = direct(tmp_path, account.proxy.url), account.add_site()
    with account.proxy.pausing_after("AssociateAddress") as pause, cli.started("run", site.attach(), "--yes") as run:
        pause.await_beginning()
        recovery = cli("recover", "--yes").expect(0)
        pause.end()
        finish(run).report("done")

    assert recovery.json == []
    assert "is left alone" in recovery.stderr
    site.assert_attached()

"""`require` and `verify` under `direct`: on moto, and against real servers on loopback."""

import socket
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from harness.account import Account
from harness.cli import Cli, direct
from harness.settings import Json
from harness.web import Exchange, Server, certificate_for_localhost, serving


@dataclass(frozen=True)
class Change:
    """Moves a subnet to another route table, with one check."""

    account: Account
    cli: Cli
    request: Json

    def with_variables(self, **variables: str) -> "Change":
        return replace(self, cli=replace(self.cli, endpoints={**self.cli.endpoints, **variables}))

    def passes(self, check: Json) -> None:
        """The change ends `done`. It is then undone, so that it can run again."""
        report = self.cli.run({**self.request, "verify": [check]}).report("done")
        self.cli("undo", report["id"], "--yes").report("done")

    def fails(self, check: Json, field: str = "verify") -> str:
        """The message with which the change fails. It must leave the account as it was."""
        before = self.account.inventory()
        result = self.cli.run({**self.request, field: [{"within": "2s", **check}]})
        cause = result.report("rolled-back" if field == "verify" else "refused")["cause"]
        assert (cause["code"], self.account.inventory()) == ("CheckFailed", before)
        return str(cause["message"])


@pytest.fixture
def change(account: Account, tmp_path: Path) -> Change:
    return Change(account, direct(tmp_path, account.proxy.url), {**account.add_network().move(), "settle": "1s"})


def healthy(exchange: Exchange, _: Server) -> None:
    exchange.answer(200, b"ready")


def test_a_server_that_comes_up_late_passes_and_a_broken_one_is_quoted(change: Change) -> None:
    def late(exchange: Exchange, server: Server) -> None:
        exchange.answer(200 if len(server.requests) > 2 else 503, b"ready")

    with serving(late) as server:
        url = server.url("/health?table=${outputs.route_table_id}")
        change.passes({"http": url, "contains": "ready", "within": "19s"})
    assert server.requests == [(f"127.0.0.1:{server.port}", f"/health?table={change.request['route_table_id']}")] * 3

    with serving(lambda exchange, _: exchange.answer(503, b"<b>no\x1b[2J database\xff")) as server:
        message = change.fails({"http": server.url()})
    assert message.endswith('it answered 503, with the body "<b>no\\u{1b}[2J database\ufffd"')


def test_a_slow_server_passes_only_if_it_answers_in_time(change: Change) -> None:
    def slow(exchange: Exchange, server: Server) -> None:
        server.closing.wait(1 if exchange.path == "/slow" else None)
        exchange.answer(200)

    with serving(slow) as server:
        change.passes({"http": server.url("/slow")})
        assert change.fails({"http": server.url("/never")}).endswith("it did not answer in 2s")


def test_a_flapping_server_fails_a_check_that_must_keep_passing(change: Change) -> None:
    def flapping(exchange: Exchange, server: Server) -> None:
        exchange.answer(200 if len(server.requests) % 2 else 502)

    with serving(flapping) as server:
        assert "passed, and failed" in change.fails({"http": server.url(), "within": "30s", "for": "5s"})
    assert len(server.requests) == 2
    with serving(healthy) as server:
        change.passes({"http": server.url(), "for": "2s"})
    assert len(server.requests) >= 2


def test_redirects_are_followed_under_the_same_rules(change: Change) -> None:
    with serving(healthy) as target:
        places = {
            "/first": "second",
            "/second": target.url(),
            "/loop": "/loop",
            "/password": target.url().replace("//", "//admin:secret@"),
        }
        with serving(lambda exchange, _: exchange.answer(302, location=places[exchange.path])) as server:
            change.passes({"http": server.url("/first"), "contains": "ready"})
            change.passes({"http": server.url("/loop"), "status": 302})
            assert change.fails({"http": server.url("/loop")}, "require").endswith("it redirects more than 5 times")
            message = change.fails({"http": server.url("/password")}, "require")
    assert "has a user or a password" in message
    assert "secret" not in message
    assert len(target.requests) == 1


def test_an_endless_body_is_cut_off_by_size_and_by_time(change: Change) -> None:
    def endless(exchange: Exchange, server: Server) -> None:
        exchange.begin_stream(500 if exchange.path == "/broken" else 200)
        is_flood = exchange.path == "/flood"
        while not server.closing.wait(0 if is_flood else 0.05):
            exchange.wfile.write(b"x" * (65536 if is_flood else 1))

    with serving(endless) as server:
        change.passes({"http": server.url("/drip"), "contains": "xxx"})
        for path, seen in [("/flood", "200 without"), ("/drip", "200 without"), ("/broken", "500,")]:
            message = change.fails({"http": server.url(path), "contains": "ready"}, "require")
            assert f"it answered {seen}" in message
            assert 'the body "x' in message
            assert len(message) < 500


def test_tls_needs_a_trusted_certificate_for_that_name(change: Change, tmp_path: Path) -> None:
    tls, certificate = certificate_for_localhost(tmp_path)
    trusting = change.with_variables(SSL_CERT_FILE=str(certificate))
    with serving(healthy, tls) as server:
        by_name, by_address = f"https://localhost:{server.port}", f"https://127.0.0.1:{server.port}"
        assert "UnknownIssuer" in change.fails({"http": by_name}, "require")
        assert "not valid for name" in trusting.fails({"http": by_address}, "require")
        trusting.passes({"http": by_name, "contains": "ready"})
    assert server.requests == [(f"localhost:{server.port}", "/")]


def test_no_proxy_is_used(change: Change) -> None:
    with serving(healthy) as server, serving(healthy) as proxy:
        # Only the calls to AWS are exempt, since those go to `127.0.0.1`.
        proxied = change.with_variables(HTTP_PROXY=proxy.url(""), http_proxy=proxy.url(""), NO_PROXY="127.0.0.1")
        proxied.with_variables(no_proxy="127.0.0.1").passes({"http": f"http://localhost:{server.port}"})
    assert (len(server.requests), proxy.requests) == (1, [])


def test_tcp_passes_once_the_port_listens(change: Change) -> None:
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        check = {"tcp": f"127.0.0.1:{port.getsockname()[1]}"}
        assert "refused" in change.fails(check, "require")
        assert change.account.resource_writes() == []
        port.listen()
        change.passes(check)


def test_an_alarm_and_a_target_group_are_read_from_aws(change: Change) -> None:
    cloudwatch, balancing = change.account.client("cloudwatch"), change.account.client("elbv2")
    metric = {"Namespace": "shop", "MetricName": "Errors", "Statistic": "Sum", "Period": 60, "EvaluationPeriods": 1}
    cloudwatch.put_metric_alarm(AlarmName="errors", Threshold=1, ComparisonOperator="GreaterThanThreshold", **metric)
    cloudwatch.set_alarm_state(AlarmName="errors", StateValue="ALARM", StateReason="Too many")
    assert change.fails({"alarm_ok": "errors"}).endswith('its state is ALARM, because "Too many"')
    cloudwatch.set_alarm_state(AlarmName="errors", StateValue="OK", StateReason="Few")
    change.passes({"alarm_ok": "errors"})

    missing = change.cli.run({**change.request, "verify": {"target_group": "api"}}).report("refused")
    assert missing["cause"]["code"] == "CheckTargetNotFound"
    group = balancing.create_target_group(Name="api", TargetType="lambda")["TargetGroups"][0]["TargetGroupArn"]
    assert change.fails({"target_group": "api"}, "require").endswith("it has no targets")
    function = f"arn:aws:lambda:us-east-1:{change.account.id}:function:api"
    balancing.register_targets(TargetGroupArn=group, Targets=[{"Id": function}])
    change.passes({"target_group": group})

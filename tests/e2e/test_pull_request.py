"""The example GitHub workflow's own commands, against `stepback sandbox serve`."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pytest

from harness.cli import Cli, serving
from harness.github import Repository
from harness.proxy import Proxy, Reply, Request
from harness.settings import REGION, ROOT, client

# These are in crates/sandbox/src/sample.rs.
ACCOUNT = "123456789012"
WEB, API, STANDBY = "i-0123456789abcdef0", "i-0a000000000000001", "i-0b000000000000001"
ADDRESS = "eipalloc-0c000000000000001"

FAILOVER = f"workflow: eip-attach\naddress: {ADDRESS}\nfrom: any\ntarget: {STANDBY}\n"


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def as_planner(request: Request, send: Callable[[], Reply]) -> Reply:
    """Denies every call that the template's planner policy does not allow."""
    if request.call.action == "GetCallerIdentity":
        return send()
    text = (ROOT / "infra/stepback.template.json").read_text()
    for name, value in ("Prefix", "stepback"), ("AWS::Partition", "aws"), ("AWS::Region", REGION):
        text = text.replace(f"${{{name}}}", value)
    policy = json.loads(text.replace("${AWS::AccountId}", ACCOUNT))["Resources"]["PlannerPolicy"]["Properties"]
    for statement in policy["PolicyDocument"]["Statement"]:
        if f"{request.call.service}:{request.call.action}" in listed(statement["Action"]):
            body = json.loads(request.body)
            arn = body.get("stateMachineArn") or body["executionArn"]
            if any(fnmatchcase(arn, pattern["Fn::Sub"]) for pattern in listed(statement["Resource"])):
                return send()
    return Reply(400, "application/x-amz-json-1.0", b'{"__type": "AccessDeniedException", "message": "Not allowed"}')


@pytest.fixture
def url(tmp_path: Path) -> Iterator[str]:
    with serving(tmp_path, "--lag", "0s", "--speed", "300") as served:
        yield served


@pytest.fixture
def planner_url(url: str) -> Iterator[str]:
    with closing(Proxy(url, ACCOUNT)) as door:
        door.layers.append(as_planner)
        yield door.url


@pytest.fixture
def repository(tmp_path: Path, url: str, planner_url: str) -> Repository:
    made = Repository(tmp_path, {"vars.STEPBACK_PLAN_ROLE": planner_url, "vars.STEPBACK_RUN_ROLE": url})
    (made.checkout / "request.yaml").write_text(FAILOVER)
    return made


def holder(url: str) -> str:
    [address] = client("ec2", url).describe_addresses(AllocationIds=[ADDRESS])["Addresses"]
    return str(address["InstanceId"])


def test_the_plan_is_commented_and_then_run_on_merge(repository: Repository, url: str, tmp_path: Path) -> None:
    planned, cli = repository.run("plan"), Cli(tmp_path, {"AWS_ENDPOINT_URL": url})
    assert not planned.failed, planned.log
    assert planned.comment.startswith("### planned")
    assert STANDBY in planned.comment
    assert (holder(url), cli("list").json) == (API, [])

    merged = repository.run("run")
    assert not merged.failed, merged.log
    assert merged.comment.startswith("### done")
    assert holder(url) == STANDBY
    assert cli("show", "pr-7-42-1").json["plan_digest"] in planned.comment
    assert cli("check", "pr-7-42-1").expect(0).json["verdict"] == "in-place"


def test_a_drift_between_plan_and_merge_is_refused_with_the_difference(repository: Repository, url: str) -> None:
    assert not repository.run("plan").failed
    client("ec2", url).associate_address(AllocationId=ADDRESS, InstanceId=WEB, AllowReassociation=True)

    merged = repository.run("run")
    assert merged.failed == ["Run the plan"], merged.log
    assert merged.comment.startswith("### refused")
    difference = merged.comment.split("```diff\n")[1].split("```")[0].splitlines()
    assert any(line.startswith("-") and API in line for line in difference), merged.comment
    assert any(line.startswith("+") and WEB in line for line in difference), merged.comment
    assert holder(url) == WEB


def test_a_request_that_was_not_planned_does_not_run(repository: Repository, url: str) -> None:
    request = repository.checkout / "request.yaml"
    request.write_text(FAILOVER + "region: eu-west-1\n")
    refused = repository.run("plan")
    assert (refused.failed, "WrongRegion" in refused.comment) == (["Plan"], True)
    assert repository.run("run").failed == ["Fetch the reviewed plan"]

    request.write_text(FAILOVER)
    assert not repository.run("plan").failed
    request.write_text(FAILOVER.replace(STANDBY, WEB))
    assert f'+ target: "{WEB}"' in repository.run("run").comment
    assert holder(url) == API


def test_a_planner_cannot_run(planner_url: str, url: str, tmp_path: Path) -> None:
    (tmp_path / "request.yaml").write_text(FAILOVER)
    ran = Cli(tmp_path, {"AWS_ENDPOINT_URL": planner_url})("run", "request.yaml", "--yes").expect(1)
    assert "AccessDenied" in ran.stderr
    assert holder(url) == API

"""Users' own steps on ministack: the two sample functions and a state machine, installed and under `direct`."""

import io
import json
import subprocess
import zipfile
from pathlib import Path
from typing import Any

import pytest

from harness.cli import Cli
from harness.cloud import Cloud
from harness.emulators import MINISTACK_ACCOUNT
from harness.settings import REGION, ROOT, TARGET, Json
from harness.waiting import eventually

ROLE = f"arn:aws:iam::{MINISTACK_ACCOUNT}:role/step"
# The sample, but it saves each event, and a step does not end before the parameter /release exists.
SLOW = """
import json, time
from maintenance import handler as sample, holder_of, ssm

def handler(event, context):
    ssm.put_parameter(Name=f"/events/{event['action']}", Value=json.dumps(event), Type="String", Overwrite=True)
    reply = sample(event, context)
    while event["action"] == "do" and not holder_of("/release"):
        time.sleep(0.5)
    return reply
"""


def create_function(cloud: Cloud, name: str, runtime: str, handler: str, files: dict[str, bytes]) -> None:
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o755 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, 1)
    cloud.client("lambda").create_function(
        FunctionName=name, Runtime=runtime, Handler=handler, Role=ROLE, Timeout=300, Code={"ZipFile": code.getvalue()}
    )


@pytest.fixture(scope="module")
def cli(cloud: Cloud, tmp_path_factory: pytest.TempPathFactory) -> Cli:
    python = {"maintenance.py": (ROOT / "examples/steps/python/maintenance.py").read_bytes(), "slow.py": SLOW.encode()}
    rust: Path = tmp_path_factory.mktemp("rust") / "bootstrap"
    subprocess.run(["strip", "-o", rust, TARGET / "debug/maintenance-step"], check=True)
    create_function(cloud, "step-python", "python3.12", "maintenance.handler", python)
    create_function(cloud, "step-slow", "python3.12", "slow.handler", python)
    create_function(cloud, "step-rust", "provided.al2023", "bootstrap", {"bootstrap": rust.read_bytes()})
    create_function(cloud, "unlisted", "python3.12", "maintenance.handler", python)
    listed = f"arn:aws:lambda:{REGION}:{MINISTACK_ACCOUNT}:function:step*, arn:aws:states:*:stateMachine:step*"
    workflows = ("--workflows", "call,wait,transaction")
    cloud.cli("install", "--yes", *workflows, "--parameter", f"CallableTargets={listed}").report("done")
    return cloud.cli


def call(function: str, flag: str) -> Json:
    return {"workflow": "call", "function": function, "input": {"flag": flag}, "undo": {"function": function}}


def parameter(cloud: Cloud, name: str) -> Any:
    found = cloud.client("ssm").get_parameters(Names=[name])["Parameters"]
    return found[0]["Value"] if found else None


@pytest.mark.parametrize(
    ("function", "engine"),
    [("step-python", "stepfunctions"), ("step-rust", "stepfunctions"), ("step-python", "direct")],
)
def test_a_sample_step_is_called_and_undone(cloud: Cloud, cli: Cli, function: str, engine: str) -> None:
    cli = cli.using("--engine", engine)
    report = cli.run(call(function, "/flag")).report("done")
    assert (report["outputs"], parameter(cloud, "/flag")) == ({"flag": "/flag"}, f"{report['id']}/call")

    second = cli.run(call(function, "/flag")).report("rolled-back")
    assert (second["cause"]["code"], "ParameterAlreadyExists" in second["cause"]["message"]) == ("StepFailed", True)
    assert parameter(cloud, "/flag") == f"{report['id']}/call"

    cli("undo", report["id"], "--yes").report("done")
    assert parameter(cloud, "/flag") is None


def test_a_step_whose_execution_is_stopped_is_undone_once_it_has_ended(cloud: Cloud, cli: Cli) -> None:
    started = cli.run(call("step-slow", "/slow"), "--detach").expect(0).json
    eventually("the step", lambda: parameter(cloud, "/slow"))
    cloud.client("stepfunctions").stop_execution(executionArn=started["execution_arn"])

    waiting = {"pk": {"S": f"journal#{started['id']}"}, "sk": {"S": "EndCall"}}
    dynamodb = cloud.client("dynamodb")
    eventually("recovery", lambda: dynamodb.get_item(TableName="stepback-ledger", Key=waiting).get("Item"))
    assert parameter(cloud, "/events/undo") is None
    cloud.client("ssm").put_parameter(Name="/release", Value="now", Type="String")

    cli("watch", started["id"]).report("rolled-back")
    step, undo = (json.loads(parameter(cloud, f"/events/{action}")) for action in ("do", "undo"))
    assert (parameter(cloud, "/slow"), undo["result"], undo["key"] != step["key"]) == (None, {"flag": "/slow"}, True)


def test_a_state_machine_gives_its_outputs_to_a_later_step(cloud: Cloud, cli: Cli) -> None:
    state = {"Type": "Pass", "Output": {"flag": "{% '/' & $states.input.step %}"}, "End": True}
    definition = json.dumps({"QueryLanguage": "JSONata", "StartAt": "Name", "States": {"Name": state}})
    cloud.client("stepfunctions").create_state_machine(name="step-names", definition=definition, roleArn=ROLE)
    steps = [
        {"step": "named", "workflow": "call", "state_machine": "step-names", "undo": "none"},
        {"step": "pause", "workflow": "wait", "for": "1s"},
        {"step": "raise", **call("step-python", "${named.flag}")},
    ]

    report = cli.run({"workflow": "transaction", "steps": steps}).report("done")
    assert parameter(cloud, "/named") == f"{report['id']}/raise"
    cli("undo", report["id"], "--yes").report("done")
    assert parameter(cloud, "/named") is None


def test_an_installation_runs_a_function_as_a_check(cloud: Cloud, cli: Cli) -> None:
    code = b"def handler(event, context): return {'ok': event['input'] == {'flag': '/good'}, 'saw': event['action']}"
    create_function(cloud, "step-check", "python3.12", "check.handler", {"check.py": code})
    check = {"function": "step-check", "input": {"flag": "${outputs.flag}"}}
    ready = {"function": "step-check", "input": {"flag": "/good"}}
    cli.run({**call("step-python", "/good"), "require": [ready], "verify": [{**check, "for": "1s"}]}).report("done")

    cause = cli.run({**call("step-python", "/bad"), "verify": [{**check, "within": "10s"}]}).report("rolled-back")[
        "cause"
    ]
    assert (cause["code"], '"saw":"check"' in cause["message"], parameter(cloud, "/bad")) == ("CheckFailed", True, None)
    unlisted = {**call("step-python", "/bad"), "verify": [{"function": "unlisted"}]}
    assert cli.run(unlisted).report("refused")["cause"]["code"] == "NotCallable"


def test_only_listed_targets_that_exist_are_called_and_never_the_installation_itself(cli: Cli) -> None:
    codes = {"unlisted": "NotCallable", "stepback-Shared-Close": "OwnTarget", "step-absent": "TargetNotFound"}
    for function, code in codes.items():
        request = {**call("step-python", "/refused"), "undo": {"function": function}}
        assert [reason["code"] for reason in cli.run(request).report("refused")["reasons"]] == [code]

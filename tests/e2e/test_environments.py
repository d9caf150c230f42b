"""The example stacks on ministack's CloudFormation, with the real custom resource and with `--engine direct`."""

import json
from dataclasses import dataclass

from harness.cloud import Cloud
from harness.emulators import MINISTACK_ACCOUNT
from harness.settings import REGION, ROOT, Json
from harness.waiting import eventually

ENVIRONMENT = (ROOT / "examples/stacks/environment.yaml").read_text()
SERVICE = (ROOT / "examples/stacks/service.yaml").read_text()
ALB, INTERNAL = "ALBWorkloads", "InternalALBWorkloads"


@dataclass(frozen=True)
class Stack:
    cloud: Cloud
    name: str

    def call(self, action: str, **fields: object) -> Json:
        return getattr(self.cloud.client("cloudformation"), action)(StackName=self.name, **fields)

    def describe(self) -> Json:
        return self.call("describe_stacks")["Stacks"][0]

    def settled(self) -> str:
        return eventually(self.name, lambda: None if "PROGRESS" in (now := self.describe()["StackStatus"]) else now)

    def deploy(self, action: str, template: str, parameters: dict[str, str], **fields: object) -> str:
        listed = [{"ParameterKey": name, "ParameterValue": value} for name, value in parameters.items()]
        self.call(action, TemplateBody=template, Parameters=listed, **fields)
        return self.settled()

    def parameters(self) -> dict[str, str]:
        return {one["ParameterKey"]: one["ParameterValue"] for one in self.describe()["Parameters"]}

    def outputs(self) -> dict[str, str]:
        return {one["OutputKey"]: one["OutputValue"] for one in self.describe()["Outputs"]}

    def resources(self) -> dict[str, str]:
        found = self.call("describe_stack_resources")["StackResources"]
        return {one["LogicalResourceId"]: one["PhysicalResourceId"] for one in found}

    def failures(self) -> list[str]:
        events = self.call("describe_stack_events")["StackEvents"]
        return [event["ResourceStatusReason"] for event in events if event["ResourceStatus"].endswith("_FAILED")]


def add_environment(cloud: Cloud, name: str, **fields: object) -> Stack:
    stack = Stack(cloud, name)
    network = {"Vpc": "vpc-00000001", "PublicSubnetA": "subnet-00000001", "PublicSubnetB": "subnet-00000002"}
    assert stack.deploy("create_stack", ENVIRONMENT, network, **fields) == "CREATE_COMPLETE"
    return stack


def balancers(cloud: Cloud) -> dict[str, str]:
    """Their DNS names, by ARN."""
    found = cloud.client("elbv2").describe_load_balancers()["LoadBalancers"]
    return {one["LoadBalancerArn"]: one["DNSName"] for one in found}


def zones(cloud: Cloud) -> list[str]:
    return [zone["Name"] for zone in cloud.client("route53").list_hosted_zones()["HostedZones"]]


def asking_for(output: str) -> str:
    return SERVICE.replace("[LoadBalancerDNSName]", f"[LoadBalancerDNSName, {output}]")


def test_a_service_is_created_updated_fails_without_harm_and_is_deleted(cloud: Cloud) -> None:
    updatable = f"UpdatableStacks=arn:aws:cloudformation:{REGION}:{MINISTACK_ACCOUNT}:stack/shop/*"
    cloud.cli("install", "--yes", "--workflows", "env-join,env-leave", "--parameter", updatable).report("done")
    role = cloud.client("iam").create_role(RoleName="shop", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    shop, service = add_environment(cloud, "shop", RoleARN=role), Stack(cloud, "api")
    empty, as_api = shop.parameters(), {"EnvironmentStack": "shop", "Workload": "api"}

    assert service.deploy("create_stack", SERVICE, as_api) == "CREATE_COMPLETE", service.failures()
    standing, own = balancers(cloud), service.resources()
    assert standing == {shop.resources()["LoadBalancer"]: service.outputs()["Address"]}
    assert shop.parameters() == {**empty, ALB: "api"}

    reading_zone = asking_for("InternalWorkloadsHostedZone")
    reading_zone += "  Zone:\n    Value: !GetAtt Environment.InternalWorkloadsHostedZone\n"
    as_api["Uses"] = f"{ALB},{INTERNAL}"
    assert service.deploy("update_stack", reading_zone, as_api) == "UPDATE_COMPLETE", service.failures()
    resources, outputs = shop.resources(), service.outputs()
    assert (outputs["Zone"], zones(cloud)) == (resources["InternalZone"], ["shop.internal."])

    # It also gives up a list, which a refused update must leave as it is.
    assert service.deploy("update_stack", asking_for("Queue"), {**as_api, "Uses": ALB}) == "UPDATE_ROLLBACK_COMPLETE"
    [reason] = service.failures()
    assert all(text in reason for text in ("no output `Queue`", "`v1.2.0`")), reason
    assert shop.parameters() == {**empty, ALB: "api", INTERNAL: "api"}
    assert (balancers(cloud), shop.resources()) == (standing, resources)
    assert (service.resources(), service.outputs()) == (own, outputs)

    by_id = Stack(cloud, service.describe()["StackId"])
    by_id.call("delete_stack")
    assert by_id.settled() == "DELETE_COMPLETE", by_id.failures()
    assert (shop.parameters(), balancers(cloud), zones(cloud)) == (empty, {}, [])
    assert {one["ExecutionStatus"] for one in shop.call("list_change_sets")["Summaries"]} <= {"EXECUTE_COMPLETE"}

    sfn, dynamodb = cloud.client("stepfunctions"), cloud.client("dynamodb")
    eventually("the last answer", lambda: all(one["status"] != "RUNNING" for one in cloud.executions("env-resource")))
    assert [one["status"] for one in cloud.executions("env-resource")] == ["SUCCEEDED"] * 5
    executions = [one for name in ("env-resource", "env-join", "env-leave") for one in cloud.executions(name)]
    histories = [sfn.get_execution_history(executionArn=one["executionArn"], maxResults=1000) for one in executions]
    # This is in the path of each URL that ministack takes an answer at.
    assert "cfn-response" not in json.dumps([histories, dynamodb.scan(TableName="stepback-ledger")], default=str)


def test_direct_shares_a_load_balancer_until_its_last_user_leaves(cloud: Cloud) -> None:
    cli, lab = cloud.cli.using("--engine", "direct"), add_environment(cloud, "lab")
    empty, others = lab.parameters(), balancers(cloud)

    def leave(workload: str) -> Json:
        return {"workflow": "env-leave", "stack": "lab", "workload": workload, "settle": "1s"}

    def join(workload: str, **fields: object) -> Json:
        return {**leave(workload), "workflow": "env-join", "uses": [ALB], "outputs": ["LoadBalancerDNSName"], **fields}

    outputs = cli.run(join("web")).report("done")["outputs"]
    standing = balancers(cloud)
    assert standing == {**others, lab.resources()["LoadBalancer"]: outputs["LoadBalancerDNSName"]}
    assert cli.run(join("web")).report("unchanged")["outputs"] == outputs

    assert cli.run(join("api", aliases=["api.example.com"])).report("done")["outputs"] == outputs
    assert lab.parameters() == {**empty, ALB: "web,api", "Aliases": '{"api":["api.example.com"]}'}
    cli.run(leave("web")).report("done")
    assert (lab.parameters()[ALB], balancers(cloud)) == ("api", standing)

    cli.run(leave("api")).report("done")
    assert (lab.parameters(), balancers(cloud)) == (empty, others)

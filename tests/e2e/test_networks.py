"""The network workflows and the janitor, with `--engine direct` on moto, and installed on ministack.

moto lets a VPC's parts go in almost any order, so the teardown checks the order of the calls.
"""

import json
from pathlib import Path

import pytest

from harness.account import Account
from harness.cli import Cli, direct
from harness.cloud import Cloud
from harness.settings import REGION, Json
from harness.waiting import ended

PAST, FUTURE = "2020-01-31", "2999-01-31"
PUBLIC = {"name": "public", "cidr": "10.20.0.0/24", "availability_zone": f"{REGION}a", "public": True}
PRIVATE = {"name": "private", "cidr": "10.20.1.0/24", "availability_zone": f"{REGION}b"}


@pytest.fixture
def cli(account: Account, tmp_path: Path) -> Cli:
    return direct(tmp_path, account.proxy.url)


def request(workflow: str, **fields: object) -> Json:
    return {"workflow": workflow, "settle": "1s", **fields}


def create(*subnets: Json, **fields: object) -> Json:
    return request("network-create", **{"name": "lab", "cidr": "10.20.0.0/16", "subnets": subnets, **fields})


def assert_built(account: Account, outputs: Json, *wanted: Json) -> None:
    """The VPC has DNS on, and exactly these subnets, each on a table of its own."""
    ec2, vpc = account.ec2, outputs["vpc_id"]
    assert ec2.describe_vpcs(VpcIds=[vpc])["Vpcs"][0]["CidrBlock"] == "10.20.0.0/16"
    assert ec2.describe_vpc_attribute(VpcId=vpc, Attribute="enableDnsSupport")["EnableDnsSupport"]["Value"]
    assert ec2.describe_vpc_attribute(VpcId=vpc, Attribute="enableDnsHostnames")["EnableDnsHostnames"]["Value"]
    inventory, gateway = account.inventory(), outputs["internet_gateway_id"]
    assert [attachment["VpcId"] for attachment in inventory["internet gateways"][gateway]] == [vpc]

    subnets = ec2.describe_subnets(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["Subnets"]
    assert {one["SubnetId"]: (one["CidrBlock"], one["AvailabilityZone"]) for one in subnets} == {
        outputs["subnets"][one["name"]]: (one["cidr"], one["availability_zone"]) for one in wanted
    }
    for one in wanted:
        routes, served = inventory["tables"][outputs["route_tables"][one["name"]]]
        assert served == [outputs["subnets"][one["name"]]]
        way_out = {"0.0.0.0/0": gateway} if one.get("public") else {}
        assert {route["DestinationCidrBlock"]: route["GatewayId"] for route in routes} == {
            "10.20.0.0/16": "local",
            **way_out,
        }


def add_address(account: Account, expires_by: str | None) -> str:
    address = str(account.ec2.allocate_address(Domain="vpc")["AllocationId"])
    if expires_by:
        account.ec2.create_tags(Resources=[address], Tags=[{"Key": "ExpiresBy", "Value": expires_by}])
    return address


def with_verdict(report: Json, verdict: str) -> set[str]:
    return {row["id"] for row in report["outputs"][verdict]}


def test_a_network_is_built_once_grows_and_is_not_contradicted(account: Account, cli: Cli) -> None:
    first = cli.run(create(PUBLIC, PRIVATE)).report("done")["outputs"]
    assert_built(account, first, PUBLIC, PRIVATE)

    writes = account.resource_writes()
    assert cli.run(create(PRIVATE, PUBLIC)).report("unchanged")["outputs"] == first
    refusal = cli.run(create(PUBLIC, {**PRIVATE, "public": True}, cidr="10.20.0.0/17")).report("refused")
    assert {reason["code"] for reason in refusal["reasons"]} == {"NetworkDiffers", "SubnetDiffers"}
    assert account.resource_writes() == writes

    more = {**PUBLIC, "name": "more", "cidr": "10.20.2.0/24"}
    grown = cli.run(create(PUBLIC, PRIVATE, more)).report("done")["outputs"]
    assert_built(account, grown, PUBLIC, PRIVATE, more)
    assert grown["subnets"].items() > first["subnets"].items()


def test_a_denied_last_write_leaves_no_part_of_the_network(account: Account, cli: Cli) -> None:
    before = account.inventory()

    with account.proxy.denying("AssociateRouteTable"):
        cause = cli.run(create(PUBLIC)).report("rolled-back")["cause"]

    assert (cause["step"], cause["code"]) == ("AssociateRouteTable", "UnauthorizedOperation")
    assert {"CreateVpc", "CreateSubnet", "AttachInternetGateway", "CreateRoute"} <= set(account.resource_writes())
    assert account.inventory() == before


def test_a_subnet_moves_in_one_call_from_the_main_table_or_its_own_and_back(account: Account, cli: Cli) -> None:
    network = account.add_network()
    table = account.ec2.create_route_table(VpcId=network.vpc)["RouteTable"]["RouteTableId"]
    before = account.inventory()

    moves = [request("subnet-route", subnet_id=subnet, route_table_id=table) for subnet in network.private]
    changes = [cli.run(move).report("done")["id"] for move in moves]
    assert account.inventory()["tables"][table][1] == sorted(network.private)
    assert account.resource_writes() == ["ReplaceRouteTableAssociation", "AssociateRouteTable"]

    for change in reversed(changes):
        cli("undo", change, "--yes").report("done")
    assert account.resource_writes()[2:] == ["DisassociateRouteTable", "ReplaceRouteTableAssociation"]
    assert account.inventory() == before


def test_a_teardown_names_every_blocker_and_then_goes_in_order(account: Account, cli: Cli) -> None:
    ec2, address = account.ec2, add_address(account, None)
    account.add_network()
    before = account.inventory()
    network = account.add_network()
    vpc, delete = network.vpc, request("network-delete", vpc_id=network.vpc)
    gateway = ec2.create_nat_gateway(SubnetId=network.public[0], AllocationId=address)["NatGateway"]["NatGatewayId"]
    table = ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
    ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", NatGatewayId=gateway)
    ec2.create_network_acl(VpcId=vpc)
    web, db = (ec2.create_security_group(GroupName=name, Description=name, VpcId=vpc)["GroupId"] for name in "ab")
    for authorize, group, other in (
        (ec2.authorize_security_group_ingress, db, web),
        (ec2.authorize_security_group_egress, web, db),
    ):
        rule = {"IpProtocol": "tcp", "FromPort": 5432, "ToPort": 5432, "UserIdGroupPairs": [{"GroupId": other}]}
        authorize(GroupId=group, IpPermissions=[rule])
    launched = ec2.run_instances(ImageId="ami-12345678", MinCount=1, MaxCount=1, SubnetId=network.private[0])
    instance = launched["Instances"][0]["InstanceId"]
    ec2.create_vpc_endpoint(VpcId=vpc, ServiceName=f"com.amazonaws.{REGION}.s3", VpcEndpointType="Gateway")
    ec2.create_egress_only_internet_gateway(VpcId=vpc)
    carrier = ec2.create_carrier_gateway(VpcId=vpc)["CarrierGateway"]["CarrierGatewayId"]

    by_carrier, by_instance = cli.run(delete).report("refused")["reasons"]
    assert f"instance `{instance}`" in by_instance["message"]
    assert carrier in by_carrier["message"]
    assert account.resource_writes() == []

    ec2.terminate_instances(InstanceIds=[instance])
    ec2.delete_carrier_gateway(CarrierGatewayId=carrier)
    assert cli.run(delete).report("done")["outputs"]["kept_ips"] == list(account.addresses())
    network.free_addresses_of_deleted_gateways()
    assert account.inventory() == before
    assert list(dict.fromkeys(account.resource_writes())) == [
        "DeleteRoute",
        "DeleteNatGateway",
        "DeleteSubnet",
        "DeleteVpcEndpoints",
        "DeleteEgressOnlyInternetGateway",
        "RevokeSecurityGroupIngress",
        "RevokeSecurityGroupEgress",
        "DeleteSecurityGroup",
        "DeleteNetworkAcl",
        "DeleteRouteTable",
        "DetachInternetGateway",
        "DeleteInternetGateway",
        "DeleteVpc",
    ]


def test_the_janitor_reports_announces_and_deletes_only_what_has_expired(account: Account, cli: Cli) -> None:
    ec2, site, lasting = account.ec2, account.add_site(), account.add_network()
    used, *idle = (add_address(account, tag) for tag in (PAST, FUTURE, "01/02/2020", None))
    ec2.associate_address(AllocationId=used, InstanceId=site.instance)
    ec2.create_tags(Resources=[lasting.vpc], Tags=[{"Key": "ExpiresBy", "Value": PAST}])
    ec2.create_tags(Resources=lasting.private[:1], Tags=[{"Key": "ExpiresBy", "Value": "never"}])
    before = account.inventory()
    network = account.add_network()
    ec2.create_tags(Resources=[network.vpc], Tags=[{"Key": "expiresby", "Value": "31 Jan 2020"}])
    expired = {network.vpc, add_address(account, PAST)}

    report = cli.run(request("janitor")).report("done")
    assert with_verdict(report, "would_delete") == expired
    assert with_verdict(report, "kept") >= {used, *idle, lasting.vpc}
    [warning] = report["warnings"]
    assert "01/02/2020" in warning

    assert with_verdict(cli.run(request("janitor", mode="delete")).report("done"), "announced") == expired
    assert account.resource_writes() == []

    report = cli.run(request("janitor", mode="delete", grace="0s")).report("done")
    assert with_verdict(report, "deleted") == expired
    assert account.inventory() == before
    children = {change["id"]: change["outcome"] for change in cli("list").expect(0).json}
    assert [children[row["change"]] for row in report["outputs"]["deleted"]] == ["done", "done"]


def test_idle_users_of_a_subnet_keep_its_vpc(account: Account, cli: Cli) -> None:
    ec2, ecs, network = account.ec2, account.client("ecs"), account.add_network()
    subnets = list(network.private)
    ec2.create_tags(Resources=[network.vpc], Tags=[{"Key": "ExpiresBy", "Value": PAST}])
    account.client("rds").create_db_subnet_group(
        DBSubnetGroupName="orders", DBSubnetGroupDescription="orders", SubnetIds=subnets
    )
    ec2.create_launch_template(LaunchTemplateName="worker", LaunchTemplateData={"ImageId": "ami-12345678"})
    account.client("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName="workers",
        LaunchTemplate={"LaunchTemplateName": "worker"},
        MinSize=0,
        MaxSize=0,
        VPCZoneIdentifier=",".join(subnets),
    )
    group = ec2.create_security_group(GroupName="web", Description="web", VpcId=network.vpc)["GroupId"]
    ecs.create_cluster(clusterName="shop")
    ecs.register_task_definition(family="web", containerDefinitions=[{"name": "web", "image": "web", "memory": 64}])
    in_subnets = {"awsvpcConfiguration": {"subnets": subnets, "securityGroups": [group]}}
    ecs.create_service(
        cluster="shop", serviceName="web", taskDefinition="web", desiredCount=0, networkConfiguration=in_subnets
    )

    reasons = cli.run(request("network-delete", vpc_id=network.vpc)).report("refused")["reasons"]
    assert [reason["message"].split("`")[1] for reason in reasons] == ["workers", "shop/web", "orders"]
    cli.run(request("janitor", mode="delete", grace="0s")).report("unchanged")
    assert account.resource_writes() == []


def test_the_janitor_keeps_an_address_that_a_record_names_or_another_tool_has(account: Account, cli: Cli) -> None:
    named, managed = add_address(account, PAST), add_address(account, PAST)
    account.ec2.create_tags(Resources=[managed], Tags=[{"Key": "Terraform", "Value": "true"}])
    route53, [address] = account.client("route53"), account.ec2.describe_addresses(AllocationIds=[named])["Addresses"]
    zone = route53.create_hosted_zone(Name="example.net", CallerReference=named)["HostedZone"]["Id"]
    record = {"Name": "old.example.net", "Type": "A", "TTL": 60, "ResourceRecords": [{"Value": address["PublicIp"]}]}
    change = {"Action": "CREATE", "ResourceRecordSet": record}
    route53.change_resource_record_sets(HostedZoneId=zone, ChangeBatch={"Changes": [change]})

    report = cli.run(request("janitor", mode="delete", grace="0s")).report("unchanged")
    reasons = {row["id"]: row["reason"] for row in report["outputs"]["kept"]}
    assert "old.example.net" in reasons[named]
    assert "Terraform: true" in reasons[managed]


def test_the_janitor_lists_other_expired_resources_and_leaves_them(account: Account, cli: Cli) -> None:
    ec2, running, terminated = account.ec2, account.add_site().instance, account.add_site().instance
    volume = ec2.create_volume(AvailabilityZone=f"{REGION}a", Size=1)["VolumeId"]
    tags = [{"Key": "ExpiresBy", "Value": PAST}, {"Key": "Owner", "Value": "ana"}]
    ec2.create_tags(Resources=[running, terminated, volume], Tags=tags)
    ec2.terminate_instances(InstanceIds=[terminated])
    database = {"DBInstanceIdentifier": "orders", "DBInstanceClass": "db.t3.micro", "Engine": "postgres"}
    account.client("rds").create_db_instance(**database, Tags=tags)

    report = cli.run(request("janitor", mode="delete", grace="0s")).report("unchanged")
    listed = [(row["type"], row["id"], row["owner"]) for row in report["outputs"]["overdue"]]
    assert listed == [("ec2:instance", running, "ana"), ("ec2:volume", volume, "ana"), ("rds:db", "orders", "ana")]
    assert (report["warnings"], account.resource_writes()) == ([], [])


def test_one_sweep_releases_all_the_addresses_that_served_one_vpc(account: Account, cli: Cli) -> None:
    """Their deletions need the same lock, that of the VPC, even when it has gone."""
    for zone in "abc":
        egress = {"Key": "stepback:egress", "Value": f"vpc-0123456789abcdef0/{REGION}{zone}"}
        account.ec2.create_tags(Resources=[add_address(account, PAST)], Tags=[egress])

    assert cli.run(request("janitor", mode="delete", grace="0s")).report("done")["warnings"] == []
    assert account.addresses() == {}


def test_installed_it_builds_a_network_and_the_schedules_request_sweeps_it(cloud: Cloud) -> None:
    account, cli, sfn = cloud.account, cloud.cli, cloud.client("stepfunctions")
    sweep = {"mode": "delete", "grace": "0s", "settle": "1s"}
    workflows = "network-create,subnet-route,network-delete,eip-release,janitor"
    parameter = f"JanitorRequest={json.dumps(sweep)}"
    cli("install", "--yes", "--workflows", workflows, "--parameter", parameter).report("done")
    schedule = cloud.client("scheduler").get_schedule(Name="stepback-janitor")
    target = schedule["Target"]
    assert schedule["ScheduleExpression"] == "cron(0 3,15 * * ? *)"
    assert json.loads(target["Input"]) == {"trigger": "schedule:stepback-janitor", "request": sweep}
    add_address(account, FUTURE)
    before = account.inventory()

    built = cli.run(create(PUBLIC, PRIVATE, expires=PAST)).report("done")["outputs"]
    assert_built(account, built, PUBLIC, PRIVATE)
    table = built["route_tables"]["public"]
    cli.run(request("subnet-route", subnet_id=built["subnets"]["private"], route_table_id=table)).report("done")
    assert account.inventory()["tables"][table][1] == sorted(built["subnets"].values())
    expired = {built["vpc_id"], add_address(account, PAST)}

    execution = ended(sfn, sfn.start_execution(stateMachineArn=target["Arn"], input=target["Input"])["executionArn"])
    assert execution["status"] == "SUCCEEDED", execution
    report = json.loads(execution["output"])
    assert with_verdict(report, "deleted") == expired, report
    assert account.inventory() == before
    children = cloud.executions("network-delete") + cloud.executions("eip-release")
    assert {child["name"] for child in children} == {row["change"] for row in report["outputs"]["deleted"]}

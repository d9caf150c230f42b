"""Addresses and routes on moto, among what other people have set up."""

from pathlib import Path
from typing import Any

import pytest

from harness.account import Account, Network, Site
from harness.cli import Cli, direct
from harness.faults import Denial, Write
from harness.settings import REGION, Json

POOL = ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
DEFAULT = "0.0.0.0/0"


@pytest.fixture
def cli(account: Account, tmp_path: Path) -> Cli:
    return direct(tmp_path, account.proxy.url)


def refusal(account: Account, cli: Cli, request: Json) -> list[str]:
    """The names of the losses, and the codes of any other reasons."""
    writes = account.resource_writes()
    reasons = cli.run(request).report("refused")["reasons"]
    assert account.resource_writes() == writes
    return [reason.get("loss", reason["code"]) for reason in reasons]


def add_record(site: Site, host: str, values: list[str], kind: str = "A") -> str:
    name = f"{host}.{site.domain}"
    record = {"Name": name, "Type": kind, "TTL": 1, "ResourceRecords": [{"Value": value} for value in values]}
    changes = {"Changes": [{"Action": "CREATE", "ResourceRecordSet": record}]}
    site.account.route53.change_resource_record_sets(HostedZoneId=site.zone_id, ChangeBatch=changes)
    return name


def describe(account: Account, instance: str) -> Json:
    found: Json = account.ec2.describe_instances(InstanceIds=[instance])["Reservations"][0]["Instances"][0]
    return found


def launch(account: Account, subnet: str, has_public_ip: bool = False) -> str:
    interfaces = [{"DeviceIndex": 0, "SubnetId": subnet, "AssociatePublicIpAddress": has_public_ip}]
    launched = account.ec2.run_instances(ImageId="ami-12345678", MinCount=1, MaxCount=1, NetworkInterfaces=interfaces)
    return str(launched["Instances"][0]["InstanceId"])


def add_address(account: Account, instance: str | None = None) -> str:
    address = account.ec2.allocate_address(Domain="vpc")
    if instance:
        account.ec2.associate_address(AllocationId=address["AllocationId"], InstanceId=instance)
    return str(address["PublicIp"])


def fail_over(ip: str, primary: str, standby: str) -> Json:
    return {"workflow": "eip-attach", "address": ip, "from": primary, "target": standby, "settle": "1s"}


def table_of(account: Account, subnet: str) -> Json:
    filters = [{"Name": "association.subnet-id", "Values": [subnet]}]
    found: Json = account.ec2.describe_route_tables(Filters=filters)["RouteTables"][0]
    return found


def main_table(network: Network) -> str:
    filters = [{"Name": "vpc-id", "Values": [network.vpc]}, {"Name": "association.main", "Values": ["true"]}]
    return str(network.account.ec2.describe_route_tables(Filters=filters)["RouteTables"][0]["RouteTableId"])


def add_route(account: Account, table: str, destination: str, **target: Any) -> None:
    account.ec2.create_route(RouteTableId=table, DestinationCidrBlock=destination, **target)


def test_a_pool_is_kept_or_joined(account: Account, cli: Cli) -> None:
    site = account.add_site()
    name = add_record(site, "www", POOL)
    assert refusal(account, cli, site.attach()) == [f"dns:{name}"]
    joined = cli.run({**site.attach(), "dns": {**site.attach()["dns"], "add": True}}).report("done")
    assert sorted(account.records(site.zone_id)[f"{name}."]) == sorted([*POOL, joined["outputs"]["public_ip"]])


def test_only_a_failover_knocks_an_address_off(account: Account, cli: Cli) -> None:
    site = account.add_site()
    standby = launch(account, describe(account, site.instance)["SubnetId"])
    live, own = add_address(account, site.instance), add_address(account, standby)
    assert refusal(account, cli, {**site.attach(), "target": standby}) == [f"address:{own}"]
    cli.run(fail_over(live, site.instance, standby)).report("done")
    assert account.addresses()[live]["InstanceId"] == standby


def test_a_record_on_the_auto_assigned_ip_is_never_left_there(account: Account, cli: Cli) -> None:
    site = account.add_site()
    server = launch(account, describe(account, site.instance)["SubnetId"], has_public_ip=True)
    name = add_record(site, "www", [describe(account, server)["PublicIpAddress"]])
    request, before = {**site.attach(), "target": server}, account.inventory()

    account.proxy.layers.append(Denial(Write("ChangeResourceRecordSets", 1)))
    cli.run(request).report("refused")
    assert account.inventory() == before

    account.proxy.layers.pop()
    report = cli.run(request).report("done")
    assert account.records(site.zone_id) == {f"{name}.": [report["outputs"]["public_ip"]]}


def test_an_address_that_a_record_names_is_released_only_if_that_is_accepted(account: Account, cli: Cli) -> None:
    ip = add_address(account)
    name = add_record(account.add_site(), "old", [ip])
    request = {"workflow": "eip-release", "address": ip, "settle": "1s"}
    assert refusal(account, cli, request) == [f"dns:{name}"]
    cli.run({**request, "accept": [f"dns:{name}"]}).report("done")
    assert account.addresses() == {}


def test_a_failover_needs_an_address_and_a_standby_that_answers(account: Account, cli: Cli) -> None:
    network = account.add_network()
    primary, stopped, private = (launch(account, subnet) for subnet in [*network.public, network.private[0]])
    ip = add_address(account, primary)
    account.ec2.stop_instances(InstanceIds=[stopped])
    for standby in (stopped, private):
        assert refusal(account, cli, fail_over(ip, primary, standby)) == [f"address:{ip}"]
    by_name = {"workflow": "eip-attach", "name": "api", "from": primary, "target": stopped, "settle": "1s"}
    assert refusal(account, cli, by_name) == ["NothingToMove"]


def test_a_failover_is_not_undone_onto_a_terminated_primary(account: Account, cli: Cli) -> None:
    primary, standby = (launch(account, subnet) for subnet in account.add_network().public)
    ip = add_address(account, primary)
    report = cli.run(fail_over(ip, primary, standby)).report("done")
    account.ec2.terminate_instances(InstanceIds=[primary])
    assert cli("undo", report["id"], "--yes").report("refused")["reasons"][0]["code"] == "NoWayBack"
    assert account.addresses()[ip]["InstanceId"] == standby


@pytest.mark.parametrize(
    ("kind", "value", "reason"), [("AAAA", "2001:db8::1", "ipv6:{}"), ("NS", "ns.example.net.", "RecordDelegated")]
)
def test_a_record_that_clients_would_not_see_is_refused(
    account: Account, cli: Cli, kind: str, value: str, reason: str
) -> None:
    site = account.add_site()
    name = add_record(site, "www", [value], kind)
    assert refusal(account, cli, site.attach()) == [reason.format(name)]


def test_a_subnet_with_a_live_address_stays_public(account: Account, cli: Cli) -> None:
    network = account.add_network()
    ip = add_address(account, launch(account, network.public[1]))
    cli.run({**network.enable(), "subnet_ids": network.private[:1]}).report("done")
    table = table_of(account, network.private[0])["RouteTableId"]
    request = {"workflow": "subnet-route", "subnet_id": network.public[1], "route_table_id": table, "settle": "1s"}
    assert refusal(account, cli, request) == [f"address:{ip}"]


def test_a_copy_joins_the_gateway_endpoint(account: Account, cli: Cli) -> None:
    network = account.add_network()
    service = f"com.amazonaws.{REGION}.s3"
    account.ec2.create_vpc_endpoint(VpcId=network.vpc, ServiceName=service, RouteTableIds=[main_table(network)])

    def tables() -> set[str]:
        return set(account.ec2.describe_vpc_endpoints()["VpcEndpoints"][0]["RouteTableIds"])

    report = cli.run(network.enable()).report("done")
    assert tables() == {main_table(network), table_of(account, network.private[1])["RouteTableId"]}
    cli("undo", report["id"], "--yes").report("done")
    assert tables() == {main_table(network)}


def test_a_floating_route_is_not_frozen(account: Account, cli: Cli) -> None:
    network = account.add_network()
    interface = describe(account, launch(account, network.private[0]))["NetworkInterfaces"][0]["NetworkInterfaceId"]
    add_route(account, main_table(network), "172.16.0.1/32", NetworkInterfaceId=interface)
    assert refusal(account, cli, network.enable()) == [f"route:{network.private[1]}:172.16.0.1/32"]


def test_a_default_route_to_a_deleted_interface_is_replaced_and_then_removed(account: Account, cli: Cli) -> None:
    network = account.add_network()
    subnet = network.private[0]
    interface = account.ec2.create_network_interface(SubnetId=network.public[0])["NetworkInterface"]
    add_route(
        account, table_of(account, subnet)["RouteTableId"], DEFAULT, NetworkInterfaceId=interface["NetworkInterfaceId"]
    )
    account.ec2.delete_network_interface(NetworkInterfaceId=interface["NetworkInterfaceId"])
    report = cli.run({**network.enable(), "subnet_ids": [subnet]}).report("done")
    cli("undo", report["id"], "--yes").report("done")
    assert DEFAULT not in [route.get("DestinationCidrBlock") for route in table_of(account, subnet)["Routes"]]


def test_the_gateway_behind_the_firewall_is_reused(account: Account, cli: Cli) -> None:
    network, ec2 = account.add_network(), account.ec2
    zone_a = {"VpcId": network.vpc, "AvailabilityZone": f"{REGION}a"}
    protected = ec2.create_subnet(CidrBlock="10.0.9.0/24", **zone_a)["Subnet"]["SubnetId"]
    firewall = ec2.create_vpc_endpoint(
        VpcId=network.vpc, VpcEndpointType="GatewayLoadBalancer", ServiceName="firewall", SubnetIds=network.public[:1]
    )["VpcEndpoint"]["VpcEndpointId"]
    table = ec2.create_route_table(VpcId=network.vpc)["RouteTable"]["RouteTableId"]
    ec2.associate_route_table(RouteTableId=table, SubnetId=protected)
    add_route(account, table, DEFAULT, VpcEndpointId=firewall)
    address = ec2.allocate_address(Domain="vpc")["AllocationId"]
    gateway = ec2.create_nat_gateway(SubnetId=protected, AllocationId=address)["NatGateway"]["NatGatewayId"]

    cli.run({**network.enable(), "subnet_ids": network.private[:1]}).report("done")
    assert (network.exits(), list(network.gateways())) == ({network.private[0]: gateway}, [gateway])


def test_addresses_that_were_named_and_kept_come_back(account: Account, cli: Cli) -> None:
    network = account.add_network()
    ips = [add_address(account) for _ in network.private]
    cli.run({**network.enable(), "addresses": ips}).report("done")
    cli.run(network.disable()).report("done")
    network.free_addresses_of_deleted_gateways()
    cli.run(network.enable()).report("done")
    assert network.assert_egress() == ips

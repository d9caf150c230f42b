"""`show --terraform` on moto: OpenTofu is given what it prints, and then has nothing to change."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from harness import tofu
from harness.account import Account
from harness.cli import Cli, Result, direct
from harness.proxy import Reply, Request
from harness.settings import REGION, Json

ANYWHERE = "0.0.0.0/0"
AWKWARD = {
    "template": '${file("/x")} $${a} %{ if true }%%{b} $',
    'a "key" ${b}': 'back\\slash "quoted" \\n',
    "comments": "# one // two /* three",
}
LINES = 'first\n}\nresource "aws_vpc" "injected" {\n\té'
REASON = 'INC-1 */ ${x} "\nresource "aws_vpc" "injected" {}'


@dataclass(frozen=True)
class Configuration:
    folder: Path
    account: Account
    cli: Cli

    def tofu(self, *arguments: str) -> Result:
        return tofu.run(Path(os.environ["E2E_CONDA"]), self.folder, self.account.proxy.url, *arguments)

    def run(self, request: Json) -> Json:
        return self.cli.run({**request, "settle": "1s"}).report("done")

    def hand_over(self, request: Json) -> str:
        return self.add(self.run(request)["id"])

    def add(self, change: str) -> str:
        """Adds what `show --terraform` prints to the configuration."""
        printed = self.cli.text("show", change, "--terraform").expect(0).stdout
        (self.folder / f"{change}.tf").write_text(printed)
        return printed

    def apply_only_imports(self) -> Json:
        """Gives the attributes in the new state, by address."""
        applied = self.tofu("apply", "-auto-approve").expect(0).stdout
        assert "imported, 0 added, 0 changed, 0 destroyed" in applied, applied
        state = json.loads((self.folder / "terraform.tfstate").read_text())
        return {f"{one['type']}.{one['name']}": one["instances"][0]["attributes"] for one in state["resources"]}


def with_gateway_mode(request: Request, send: Callable[[], Reply]) -> Reply:
    """EC2 says that a NAT gateway is zonal, and which address is its primary one. The provider needs both from moto."""
    reply = send()
    if request.call.action != "DescribeNatGateways":
        return reply
    body = reply.body.replace(b"<natGatewayId>", b"<availabilityMode>zonal</availabilityMode><natGatewayId>")
    return replace(reply, body=body.replace(b"<allocationId>", b"<isPrimary>true</isPrimary><allocationId>"))


def without_empty_associations(request: Request, send: Callable[[], Reply]) -> Reply:
    """EC2 gives an interface an association only if it has a public IP. The provider goes by that."""
    reply = send()
    if request.call.action != "DescribeInstances":
        return reply
    return replace(reply, body=re.sub(rb"<association ?/>|<association></association>", b"", reply.body))


def with_raised_quotas(request: Request, send: Callable[[], Reply]) -> Reply:
    """The test needs more than five VPCs and five addresses."""
    if request.call.action != "GetServiceQuota":
        return send()
    return Reply(200, "application/x-amz-json-1.1", json.dumps({"Quota": {"Value": 50.0}}).encode())


@pytest.fixture
def configuration(account: Account, tmp_path: Path) -> Configuration:
    account.proxy.layers += [with_gateway_mode, without_empty_associations, with_raised_quotas]
    (tmp_path / "provider.tf").write_text(tofu.PROVIDER)
    tofu.init(Path(os.environ["E2E_CONDA"]), tmp_path, tmp_path / "plugins").expect(0)
    return Configuration(tmp_path, account, direct(tmp_path, account.proxy.url))


def hand_over_creations(account: Account, configuration: Configuration) -> str:
    """A network with awkward text, a transaction and a Batch environment. Gives the address of the network's VPC."""
    subnets = [
        {"name": "public", "cidr": "10.20.0.0/24", "availability_zone": f"{REGION}a", "public": True},
        {"name": "private", "cidr": "10.20.1.0/24", "availability_zone": f"{REGION}b"},
    ]
    network = {"workflow": "network-create", "name": "lab", "cidr": "10.20.0.0/16", "subnets": subnets}
    built = configuration.run({**network, "expires": "7d", "tags": AWKWARD, "reason": REASON})
    vpc, farm = str(built["outputs"]["vpc_id"]), account.add_farm()
    # A request cannot have such a tag, but somebody else can add it.
    account.ec2.create_tags(Resources=[vpc], Tags=[{"Key": "lines", "Value": LINES}])
    printed = configuration.add(built["id"])
    assert "# Reason: INC-1" in printed
    printed += configuration.hand_over(account.add_site().transaction())
    printed += configuration.hand_over(farm.replace(security_group_ids=farm.groups[1:2]))
    configuration.tofu("fmt", "-check", "-diff").expect(0)
    assert Counter(re.findall(r"^  to = aws_(\w+)", printed, re.MULTILINE)) == {
        **dict.fromkeys(["vpc", "internet_gateway", "eip"], 2),
        **dict.fromkeys(["subnet", "route_table", "route_table_association"], 4),
        **dict.fromkeys(["nat_gateway", "eip_association", "route53_record", "batch_compute_environment"], 1),
        "route": 3,
    }
    return "aws_vpc." + vpc.replace("-", "_")


def existing(address: str, import_id: str, *arguments: str) -> str:
    kind, name = address.split(".")
    body = "\n".join(arguments)
    return f'import {{\nto = {address}\nid = "{import_id}"\n}}\nresource "{kind}" "{name}" {{\n{body}\n}}\n'


def follow(configuration: Configuration, printed: str, block: str, address: str, way: str = "set") -> None:
    """Takes the advice for one block to the letter. An override file sets its lines, and keeps the rest."""
    advice = re.search(rf"^# If you have {re.escape(block)},.*\n((?:# (?!If you).*\n)*)", printed, re.MULTILINE)
    assert advice, printed
    if advice[0].partition("\n")[0].endswith(", remove it."):
        (configuration.folder / f"{address}.tf").unlink()
        return
    lines = [line.removeprefix("#   ") for line in advice[1].splitlines() if line.startswith("#   ")]
    commands = [line for line in lines if line.startswith("terraform ")]
    body = [line for line in lines if line not in commands and line.startswith("lifecycle") == (way == "ignore")]
    kind, name = address.split(".")
    override = "\n".join([f'resource "{kind}" "{name}" {{', *body, "}\n"])
    (configuration.folder / f"{kind}_{name}_override.tf").write_text(override)
    for command in (part for line in commands for part in line.split(" && ")):
        configuration.tofu(*command.replace("ADDRESS", address).split()[1:]).expect(0)


def test_following_it_leaves_no_changes(account: Account, configuration: Configuration) -> None:
    """All is in one test, because each command of OpenTofu takes seconds to load the provider."""
    site, network, ec2 = account.add_site(), account.add_network(), account.ec2
    launched = ec2.run_instances(ImageId="ami-12345678", MinCount=6, MaxCount=6, SubnetId=network.public[0])
    instances = [one["InstanceId"] for one in launched["Instances"]]
    primaries, standbys = instances[:3], instances[3:]
    addresses = [ec2.allocate_address(Domain="vpc")["AllocationId"] for _ in primaries]
    associations = [
        ec2.associate_address(AllocationId=address, InstanceId=primary)["AssociationId"]
        for address, primary in zip(addresses, primaries, strict=True)
    ]
    name, zone = f"www.{site.domain}", site.zone_id.rpartition("/")[2]
    record = {"Name": name, "Type": "A", "TTL": 1, "ResourceRecords": [{"Value": "192.0.2.1"}]}
    batch = {"Changes": [{"Action": "CREATE", "ResourceRecordSet": record}]}
    account.route53.change_resource_record_sets(HostedZoneId=zone, ChangeBatch=batch)
    filters = [{"Name": "association.subnet-id", "Values": network.private[:1]}]
    table = ec2.describe_route_tables(Filters=filters)["RouteTables"][0]["RouteTableId"]
    blocks = [
        existing("aws_eip.set", addresses[0], f'instance = "{primaries[0]}"'),
        existing("aws_eip.ignored", addresses[1], f'instance = "{primaries[1]}"'),
        existing(
            "aws_eip_association.api",
            associations[2],
            f'allocation_id = "{addresses[2]}"',
            f'instance_id = "{primaries[2]}"',
        ),
        existing(
            "aws_route53_record.www",
            f"{zone}_{name}_A",
            f'zone_id = "{zone}"',
            f'name = "{name}"',
            'type = "A"',
            "ttl = 1",
            'records = ["192.0.2.1"]',
        ),
        existing("aws_route_table.app", table, f'vpc_id = "{network.vpc}"', "route = []"),
    ]
    (configuration.folder / "main.tf").write_text("".join(blocks))
    configuration.apply_only_imports()
    configuration.tofu("fmt").expect(0)

    vpc = hand_over_creations(account, configuration)
    failovers = [
        configuration.hand_over({"workflow": "eip-attach", "address": address, "from": primary, "target": standby})
        for address, primary, standby in zip(addresses, primaries, standbys, strict=True)
    ]
    attached = configuration.hand_over(site.attach())
    enabled = configuration.hand_over({**network.enable(), "subnet_ids": network.private[:1]})
    unheeded = configuration.tofu("plan", "-detailed-exitcode").expect(2).stdout
    assert "1 to add, 4 to change, 0 to destroy" in unheeded, unheeded

    follow(configuration, failovers[0], f"an aws_eip that attaches `{addresses[0]}` itself", "aws_eip.set")
    follow(
        configuration, failovers[1], f"an aws_eip that attaches `{addresses[1]}` itself", "aws_eip.ignored", "ignore"
    )
    block = f"an aws_route53_record of type A for `{name}` in zone `{zone}`"
    follow(configuration, attached, block, "aws_route53_record.www")
    follow(
        configuration, enabled, f"an aws_route_table with `route` blocks for `{table}`", "aws_route_table.app", "ignore"
    )
    follow(configuration, failovers[2], f"an aws_eip_association for `{addresses[2]}`", "aws_eip_association.api")
    state = configuration.apply_only_imports()
    configuration.tofu("plan", "-detailed-exitcode").expect(0)
    assert state[vpc]["tags"].items() >= {**AWKWARD, "lines": LINES}.items()
    held = {one["AllocationId"]: one.get("InstanceId") for one in account.addresses().values()}
    assert [held[address] for address in addresses] == standbys


def test_following_it_replaces_no_instance_and_puts_no_route_back(
    account: Account, configuration: Configuration
) -> None:
    """A release, a failover, replaced routes and moved subnets, in a configuration with a file for each resource."""
    network, other, ec2 = account.add_network(), account.add_network(), account.ec2
    image = ec2.register_image(Name="server")["ImageId"]
    interface = {"DeviceIndex": 0, "SubnetId": network.public[0], "AssociatePublicIpAddress": False}
    launch = {"ImageId": image, "MinCount": 1, "MaxCount": 1, "NetworkInterfaces": [interface]}
    launched = [ec2.run_instances(**launch)["Instances"][0] for _ in range(3)]
    primary, standby, retired = (one["InstanceId"] for one in launched)
    moved, released = (ec2.allocate_address(Domain="vpc")["AllocationId"] for _ in range(2))
    ec2.associate_address(AllocationId=moved, InstanceId=primary)
    association = ec2.associate_address(AllocationId=released, InstanceId=retired)["AssociationId"]
    appliance = ec2.create_network_interface(SubnetId=network.public[0])["NetworkInterface"]["NetworkInterfaceId"]
    subnets = [account.add_subnet(network.vpc, number, "a") for number in range(10, 15)]
    tables = [account.add_table(network.vpc, some) for some in (subnets[:1], subnets[1:2], subnets[2:3], subnets[3:])]
    for table in tables[:3]:
        ec2.create_route(RouteTableId=table, DestinationCidrBlock=ANYWHERE, NetworkInterfaceId=appliance)
    old_table = account.add_table(other.vpc, other.private[1:])
    via = f'network_interface_id = "{appliance}"'

    def own(address: str, import_id: str, **arguments: object) -> None:
        lines = [f"{name} = {json.dumps(value)}" for name, value in arguments.items()]
        (configuration.folder / f"{address}.tf").write_text(existing(address, import_id, *lines))

    # moto goes on showing the primary's public IP after a failover, so that instance could prove nothing.
    instances = {"retired": retired, "standby": standby}
    for name, instance in instances.items():
        settings = {"ami": image, "instance_type": launched[0]["InstanceType"]}
        own(f"aws_instance.{name}", instance, **settings, associate_public_ip_address=name != "standby")
    own("aws_eip.old", released)
    own("aws_eip_association.old", association, allocation_id=released, instance_id=retired)
    for way, table in zip(["set", "ignore"], tables, strict=False):
        route = {"route_table_id": table, "destination_cidr_block": ANYWHERE, "network_interface_id": appliance}
        own(f"aws_route.{way}", f"{table}_{ANYWHERE}", **route)
    inline = [f'vpc_id = "{network.vpc}"', "route {", f'cidr_block = "{ANYWHERE}"', via, "}"]
    (configuration.folder / "inline.tf").write_text(existing("aws_route_table.inline", tables[2], *inline))
    seats = {"copied": (subnets[3], tables[3]), "moved": (other.private[1], old_table)}
    for name, (subnet, table) in seats.items():
        own(f"aws_route_table_association.{name}", f"{subnet}/{table}", subnet_id=subnet, route_table_id=table)
    configuration.apply_only_imports()

    requests = [
        {"workflow": "eip-attach", "address": moved, "from": primary, "target": standby},
        {"workflow": "eip-release", "address": released, "from": retired},
        {**network.enable(), "subnet_ids": subnets[:4], "replace_route": True},
        {**other.move(), "subnet_id": other.private[1]},
    ]
    printed = "".join(configuration.hand_over(request) for request in requests)
    unheeded = configuration.tofu("plan", "-detailed-exitcode").expect(2).stdout
    assert sorted(re.findall(r"aws_instance\.(\w+) must be replaced", unheeded)) == sorted(instances), unheeded

    advice = {
        "aws_eip.old": f"an aws_eip for `{released}`",
        "aws_eip_association.old": f"an aws_eip_association for `{released}`",
        "aws_route.set": f"an aws_route to `{ANYWHERE}` in `{tables[0]}`",
        "aws_route_table.inline": f"an aws_route_table for `{tables[2]}` with a `route` block to `{ANYWHERE}`",
    }
    for name, (subnet, table) in seats.items():
        advice[f"aws_route_table_association.{name}"] = f"an aws_route_table_association of `{subnet}` with `{table}`"
    for name, instance in instances.items():
        block = f"an aws_instance with `associate_public_ip_address` for `{instance}`"
        follow(configuration, printed, block, f"aws_instance.{name}", "ignore")
    follow(configuration, printed, f"an aws_route to `{ANYWHERE}` in `{tables[1]}`", "aws_route.ignore", "ignore")
    for address, block in advice.items():
        follow(configuration, printed, block, address)
    before = account.inventory()
    configuration.apply_only_imports()
    assert account.inventory() == before

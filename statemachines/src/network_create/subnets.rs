//! The requested subnets. A new one gets a table of its own, so that a later change can route it alone.

use stepback_core::{Draft, in_order};
use stepback_ec2::Resource;
use stepback_ec2::actions::{CreateRouteTableOp, CreateSubnetOp, DeletePart, MoveSubnet, SetRoute};
use stepback_ec2::facts::{DEFAULT_ROUTE, Facts, Network, RouteTarget, Subnet};
use stepback_ec2::fields::overlap;
use stepback_ec2::ids::{RouteTableId, SubnetId, VpcId};
use stepback_model::op::Ref;
use stepback_model::text::listed;

use super::fields::WantedSubnet;
use super::stages::Stages;
use crate::routing;

/// The hint for a network that exists, and is not what the request describes.
pub const MAKE_THEM_AGREE: &str = "Make the request agree with the network, or use another name";

/// The subnet that has the wanted name. If there are several, the request is refused.
pub fn find<'a>(draft: &mut Draft<'_, Facts>, network: &'a Network, wanted: &WantedSubnet) -> Option<&'a Subnet> {
    let all = in_order(&network.subnets, |subnet| &subnet.id);
    let named: Vec<&Subnet> = all.filter(|subnet| subnet.marks.name.as_ref() == Some(&wanted.name)).collect();
    if named.len() > 1 {
        let message =
            format!("Several subnets are named `{}`: {}", wanted.name, listed(named.iter().map(|subnet| &subnet.id)));
        draft.refuse("AmbiguousName", message, "Take the tag `stepback:name` off the others");
    }
    named.first().copied()
}

/// Keeps `subnet`, and returns its route table. If it differs from what is wanted, the request is refused.
pub fn keep(
    draft: &mut Draft<'_, Facts>,
    stages: &Stages,
    network: &Network,
    wanted: &WantedSubnet,
    subnet: &Subnet,
) -> Option<RouteTableId> {
    let reach = |is_public| if is_public { "public" } else { "private" }.to_owned();
    let aspects = [
        (subnet.cidr.map(|cidr| cidr.to_string()).unwrap_or_default(), wanted.cidr.to_string()),
        (subnet.zone.to_string(), wanted.availability_zone.to_string()),
        (reach(network.is_public(&subnet.id)), reach(wanted.public)),
    ];
    for (actual, requested) in aspects.into_iter().filter(|(actual, requested)| actual != requested) {
        let message = format!("Subnet `{}` (`{}`) is `{actual}`, not `{requested}`", wanted.name, subnet.id);
        draft.refuse("SubnetDiffers", message, MAKE_THEM_AGREE);
    }
    stages.expiry.keep(draft, Resource::Subnet, &subnet.id, &subnet.marks);
    let table = network.table_of(&subnet.id)?;
    stages.expiry.keep(draft, Resource::RouteTable, &table.id, &table.marks);
    Some(table.id.clone())
}

const MOST_ZONES_SUGGESTED: usize = 12;

/// Refuses a subnet that EC2 would not create, or that could not be public. `network` is the VPC, if that exists.
pub fn check_new(draft: &mut Draft<'_, Facts>, network: Option<&Network>, wanted: &WantedSubnet) {
    let (facts, WantedSubnet { name, cidr, availability_zone: zone, public }) = (draft.facts, wanted);
    if !facts.zones.contains(zone) {
        let message = format!("Subnet `{name}` asks for zone `{zone}`, which is not available here");
        let hint = format!("Choose among {}", listed(facts.zones.iter().take(MOST_ZONES_SUGGESTED)));
        draft.refuse("InvalidZone", message, hint);
    }
    for other in network.iter().flat_map(|network| &network.subnets) {
        if let Some(block) = other.cidr.filter(|block| overlap(*block, *cidr)) {
            let message = format!("Subnet `{name}` (`{cidr}`) would overlap `{}` (`{block}`)", other.id);
            draft.refuse("InvalidSubnet.Conflict", message, "Choose a block that is free");
        }
    }
    if !public {
        return;
    }
    if facts.inventory.wavelength_zones.contains(zone) {
        draft.refuse(
            "InvalidZone",
            format!(
                "Subnet `{name}` cannot be public: `{zone}` is a Wavelength Zone, which no internet gateway serves"
            ),
            "Leave `public` out, and route the subnet to a carrier gateway yourself",
        );
    }
    if let Some(table) = network.iter().flat_map(|network| &network.tables).find(|table| table.serves_gateway) {
        draft.warn(format!(
            "`{}` steers this VPC's inbound traffic, perhaps to a firewall. The traffic of `{name}` will not pass there",
            table.id
        ));
    }
}

/// Plans the subnet and its table, and returns both. With a `gateway`, the table gets a default route to that.
pub fn create(
    draft: &mut Draft<'_, Facts>,
    stages: &Stages,
    vpc: &Ref<VpcId>,
    wanted: &WantedSubnet,
    gateway: Option<&Ref<RouteTarget>>,
) -> (Ref<SubnetId>, Ref<RouteTableId>) {
    let WantedSubnet { name, cidr, availability_zone: zone, .. } = wanted;
    let (stage, item) = (stages.create_subnet, Some(name.as_str()));
    let op = CreateSubnetOp { vpc: vpc.clone(), name: name.clone(), cidr: *cidr, zone: zone.clone() };
    let step = stage.step(item, format!("Create subnet `{name}` with `{cidr}` in {zone}"), op).needing(vpc.maker());
    let undo = DeletePart::MadeBy(stage.key(item));
    let subnet = draft.add(step.undone_by(stage.undo, format!("Delete the new subnet `{name}`"), undo));

    let op = CreateRouteTableOp { vpc: vpc.clone(), name: Some(name.clone()) };
    let step = routing::table_step(stages.create_table, name, op, format!("Create a route table for `{name}`"));
    let table = draft.add(step.needing(vpc.maker()));

    let route = gateway.map(|gateway| {
        let (destination, to) = (DEFAULT_ROUTE.to_owned(), Some(gateway.clone()));
        let op = SetRoute { vpc: vpc.clone(), table: Ref::made_by(&table), destination, from: None, to };
        let summary = format!("Route `{DEFAULT_ROUTE}` in the table of `{name}` to the internet gateway");
        let undo_summary = format!("Delete the default route from the table of `{name}`");
        let step = routing::route_step(stages.create_route, name, op, summary, undo_summary);
        let attachment = gateway.maker().map(|_| stages.attach_gateway.key(None));
        draft.add(step.needing([&table]).needing(&attachment))
    });

    let (stage, own) = (stages.associate_table, Some(Ref::made_by(&table)));
    let op = |from, to| MoveSubnet { vpc: vpc.clone(), subnet: Ref::made_by(&subnet), from, to, gains: None };
    let step = stage.step(item, format!("Put `{name}` on its table"), op(None, own.clone()));
    let step = step.needing([&subnet, &table]).needing(&route);
    draft.add(step.undone_by(stage.undo, format!("Take `{name}` off its table"), op(own, None)));
    (Ref::made_by(&subnet), Ref::made_by(&table))
}

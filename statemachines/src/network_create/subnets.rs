//! The requested subnets. A new one gets a table of its own, so that a later change can route it alone.

use stepback_core::{Draft, NewStep, in_order};
use stepback_ec2::Resource;
use stepback_ec2::actions::{CreateRouteTableOp, CreateSubnetOp, DeletePart, DeleteRouteTableOp, MoveSubnet, SetRoute};
use stepback_ec2::facts::{DEFAULT_ROUTE, Facts, Network, RouteTarget, Subnet};
use stepback_ec2::fields::overlap;
use stepback_ec2::ids::{RouteTableId, SubnetId, VpcId};
use stepback_model::ids::StepKey;
use stepback_model::op::Ref;
use stepback_model::text::listed;

use super::fields::WantedSubnet;
use super::stages::Stages;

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
    let steps = Steps { stages, vpc, name: &wanted.name };
    let subnet = draft.add(steps.create_subnet(wanted));
    let table = draft.add(steps.create_table());
    let route = gateway.map(|gateway| draft.add(steps.create_route(&table, gateway)));
    draft.add(steps.associate(&subnet, &table).needing(&route));
    (Ref::made_by(&subnet), Ref::made_by(&table))
}

/// Makes the steps for the subnet that is called `name`.
struct Steps<'a> {
    stages: &'a Stages,
    vpc: &'a Ref<VpcId>,
    name: &'a str,
}

impl Steps<'_> {
    fn create_subnet(&self, WantedSubnet { cidr, availability_zone: zone, .. }: &WantedSubnet) -> NewStep {
        let (stage, name) = (self.stages.create_subnet, self.name);
        let op = CreateSubnetOp { vpc: self.vpc.clone(), name: name.to_owned(), cidr: *cidr, zone: zone.clone() };
        stage
            .step(Some(name), format!("Create subnet `{name}` with `{cidr}` in {zone}"), op)
            .needing(self.vpc.maker())
            .undone_by(stage.undo, format!("Delete the new subnet `{name}`"), DeletePart::MadeBy(stage.key(Some(name))))
    }

    fn create_table(&self) -> NewStep {
        let (stage, name) = (self.stages.create_table, self.name);
        let op = CreateRouteTableOp { vpc: self.vpc.clone(), name: Some(name.to_owned()) };
        let undo = DeleteRouteTableOp { vpc: self.vpc.clone(), made_by: stage.key(Some(name)) };
        stage.step(Some(name), format!("Create a route table for `{name}`"), op).needing(self.vpc.maker()).undone_by(
            stage.undo,
            format!("Delete the new table of `{name}`"),
            undo,
        )
    }

    fn create_route(&self, table: &StepKey, gateway: &Ref<RouteTarget>) -> NewStep {
        let (stage, name) = (self.stages.create_route, self.name);
        let write = |from, to| {
            let (vpc, table) = (self.vpc.clone(), Ref::made_by(table));
            SetRoute { vpc, table, destination: DEFAULT_ROUTE.into(), from, to }
        };
        let summary = format!("Route `{DEFAULT_ROUTE}` in the table of `{name}` to the internet gateway");
        let undo_summary = format!("Delete the default route from the table of `{name}`");
        let attachment = gateway.maker().map(|_| self.stages.attach_gateway.key(None));
        stage
            .step(Some(name), summary, write(None, Some(gateway.clone())))
            .needing([table])
            .needing(&attachment)
            .undone_by(stage.undo, undo_summary, write(Some(gateway.clone()), None))
    }

    fn associate(&self, subnet: &StepKey, table: &StepKey) -> NewStep {
        let (stage, name) = (self.stages.associate_table, self.name);
        let op = |from, to| MoveSubnet { vpc: self.vpc.clone(), subnet: Ref::made_by(subnet), from, to, gains: None };
        stage
            .step(Some(name), format!("Put `{name}` on its table"), op(None, Some(Ref::made_by(table))))
            .needing([subnet, table])
            .undone_by(stage.undo, format!("Take `{name}` off its table"), op(Some(Ref::made_by(table)), None))
    }
}

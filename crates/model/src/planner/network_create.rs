//! Plans `network-create`.

use serde_json::{Map, Value, json};

use super::draft::Draft;
use crate::effect::Resource;
use crate::facts::{DEFAULT_ROUTE, Network, RouteTarget, Subnet};
use crate::ids::{RouteTableId, StepKey, VpcId};
use crate::inventory::{Inventory, Item};
use crate::network_op::{Attachment, CreateInternetGateway, CreateSubnet, CreateVpc, DeletePart, EnableDns};
use crate::op::{CreateRouteTable, DeleteRouteTable, MoveSubnet, Ref, SetRoute};
use crate::plan::{State, Step};
use crate::quota::Quota;
use crate::request::{NetworkCreate, WantedSubnet, overlap};
use crate::text::listed;

const MAKE_THEM_AGREE: &str = "Make the request agree with the network, or use another name";

/// The one VPC that has this name. Several are a reason to refuse.
pub fn find_vpc<'a>(draft: &mut Draft<'a>, inventory: &'a Inventory, name: &str) -> Option<&'a Item> {
    let mut named = inventory.of(Resource::Vpc);
    named.retain(|vpc| vpc.marks.name.as_deref() == Some(name));
    if named.len() > 1 {
        let message = format!("Several VPCs are named `{name}`: {}", listed(named.iter().map(|vpc| &vpc.id)));
        draft.refuse(
            "AmbiguousName",
            message,
            "Take the tag `stepback:name` off the others, or delete them by `vpc_id`",
        );
    }
    named.first().copied()
}

pub fn check_own(draft: &mut Draft<'_>, vpc: &Item) {
    if let Some(owner) = vpc.owner.as_ref().filter(|owner| *owner != draft.account) {
        draft.refuse(
            "OtherAccount",
            format!("`{}` belongs to account {owner}", vpc.id),
            "Run the request in that account",
        );
    }
}

pub fn plan<'a>(draft: &mut Draft<'a>, inventory: &'a Inventory, goal: &NetworkCreate) {
    let existing = find_vpc(draft, inventory, &goal.name);
    let network = draft.facts.network.as_ref().filter(|_| existing.is_some());
    let vpc = match existing {
        Some(vpc) => keep_vpc(draft, inventory, goal, vpc),
        None => create_vpc(draft, goal),
    };
    let (mut subnets, mut tables, mut new) = (Map::new(), Map::new(), Vec::new());
    for wanted in &goal.subnets {
        match network.and_then(|network| Some((network, find_subnet(draft, network, wanted)?))) {
            Some((network, subnet)) => {
                subnets.insert(wanted.name.clone(), json!(subnet.id));
                tables.insert(wanted.name.clone(), keep_subnet(draft, network, wanted, subnet));
            }
            None => new.push(wanted),
        }
    }
    let attached = existing.and(inventory.of(Resource::InternetGateway).first().copied());
    let gateway = match attached {
        Some(gateway) => {
            draft.uses(&gateway.id);
            draft.renew(Resource::InternetGateway, &gateway.id, &gateway.marks);
            Some(Ref::Existing(gateway.id.as_str().into()))
        }
        None => new.iter().any(|wanted| wanted.public).then(|| create_gateway(draft, goal, &vpc)),
    };
    if let Some(vpc) = existing.filter(|_| !new.is_empty()) {
        draft.alters(&vpc.id, &vpc.marks);
    }
    let scope = existing.map_or_else(|| Quota::scope_of_new_network(&goal.name), |vpc| vpc.id.as_str().into());
    for wanted in new {
        check_room(draft, network, wanted);
        check_way_in(draft, inventory, network, wanted);
        draft.need(Quota::Subnets(scope.clone()));
        draft.need(Quota::RouteTables(scope.clone()));
        let (subnet, table) = create_subnet(draft, &vpc, wanted, gateway.as_ref().filter(|_| wanted.public));
        subnets.insert(wanted.name.clone(), json!({ "made_by": subnet }));
        tables.insert(wanted.name.clone(), json!(table));
    }
    let unnamed = network.iter().flat_map(|network| &network.subnets).filter_map(|subnet| subnet.marks.name.as_ref());
    let unnamed: std::collections::BTreeSet<_> = unnamed.filter(|name| !subnets.contains_key(*name)).collect();
    if !unnamed.is_empty() {
        draft.warn(format!("The request does not name these subnets, which stay as they are: {}", listed(unnamed)));
    }
    draft.plan.outputs =
        json!({ "vpc_id": vpc, "subnets": subnets, "route_tables": tables, "internet_gateway_id": gateway });
}

fn keep_vpc(draft: &mut Draft<'_>, inventory: &Inventory, goal: &NetworkCreate, vpc: &Item) -> Ref<VpcId> {
    let id = &vpc.id;
    check_own(draft, vpc);
    if let Some(cidr) = vpc.cidr.as_ref().filter(|cidr| **cidr != goal.cidr.to_string()) {
        let message = format!("Network `{}` (`{id}`) has the block `{cidr}`, not `{}`", goal.name, goal.cidr);
        draft.refuse("NetworkDiffers", message, MAKE_THEM_AGREE);
    }
    if inventory.dns.get(id) == Some(&false) {
        let message = format!("Network `{}` (`{id}`) has DNS resolution or DNS host names turned off", goal.name);
        draft.refuse("NetworkDiffers", message, "Turn both on with `aws ec2 modify-vpc-attribute`");
    }
    draft.uses(id);
    draft.renew(Resource::Vpc, id, &vpc.marks);
    Ref::Existing(id.as_str().into())
}

fn create_vpc(draft: &mut Draft<'_>, goal: &NetworkCreate) -> Ref<VpcId> {
    let (name, key) = (&goal.name, StepKey::of(State::CreateVpc, None));
    let op = CreateVpc { name: name.clone(), cidr: goal.cidr };
    let step = Step::new(State::CreateVpc, None, format!("Create VPC `{name}` with `{}`", goal.cidr), op);
    draft.add(step.undone_by(
        State::UndoCreateVpc,
        format!("Delete the new VPC `{name}`"),
        DeletePart::MadeBy(key.clone()),
    ));
    draft.need(Quota::Vpcs);
    let vpc = Ref::made_by(&key);
    draft.add(Step::new(
        State::EnableDns,
        None,
        "Turn on DNS host names in the new VPC",
        EnableDns { vpc: vpc.clone() },
    ));
    draft.add(Step::new(
        State::DeleteVpcTwins,
        None,
        "Delete any second VPC that a lost reply left",
        DeletePart::TwinsOf(key),
    ));
    vpc
}

fn create_gateway(draft: &mut Draft<'_>, goal: &NetworkCreate, vpc: &Ref<VpcId>) -> Ref<RouteTarget> {
    let key = StepKey::of(State::CreateInternetGateway, None);
    let op = CreateInternetGateway { name: goal.name.clone() };
    let step = Step::new(State::CreateInternetGateway, None, "Create an internet gateway", op);
    draft.add(step.undone_by(
        State::UndoCreateInternetGateway,
        "Delete the new internet gateway",
        DeletePart::MadeBy(key.clone()),
    ));
    draft.need(Quota::InternetGateways);
    let attachment = Attachment { gateway: Ref::made_by(&key), vpc: vpc.clone() };
    let step = Step::new(State::AttachInternetGateway, None, "Attach the new internet gateway", attachment.clone());
    let step = step.needing([&key]).needing(vpc.maker());
    draft.add(step.undone_by(State::UndoAttachInternetGateway, "Detach the new internet gateway", attachment));
    let summary = "Delete any second internet gateway that a lost reply left";
    draft.add(Step::new(State::DeleteGatewayTwins, None, summary, DeletePart::TwinsOf(key.clone())));
    Ref::made_by(&key)
}

fn find_subnet<'a>(draft: &mut Draft<'_>, network: &'a Network, wanted: &WantedSubnet) -> Option<&'a Subnet> {
    let mut named: Vec<&Subnet> =
        network.subnets.iter().filter(|subnet| subnet.marks.name.as_ref() == Some(&wanted.name)).collect();
    named.sort_by_key(|subnet| &subnet.id);
    if named.len() > 1 {
        let message =
            format!("Several subnets are named `{}`: {}", wanted.name, listed(named.iter().map(|subnet| &subnet.id)));
        draft.refuse("AmbiguousName", message, "Take the tag `stepback:name` off the others");
    }
    named.first().copied()
}

/// Gives the id of its route table.
fn keep_subnet(draft: &mut Draft<'_>, network: &Network, wanted: &WantedSubnet, subnet: &Subnet) -> Value {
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
    draft.uses(&subnet.id);
    draft.renew(Resource::Subnet, &subnet.id, &subnet.marks);
    let Some(table) = network.table_of(&subnet.id) else { return Value::Null };
    draft.uses(&table.id);
    draft.renew(Resource::RouteTable, &table.id, &table.marks);
    json!(table.id)
}

fn check_room(draft: &mut Draft<'_>, network: Option<&Network>, wanted: &WantedSubnet) {
    let WantedSubnet { name, cidr, availability_zone: zone, .. } = wanted;
    let zones = &draft.facts.zones;
    if !zones.contains(zone) {
        let hint = format!("Choose among {}", listed(zones.iter().take(12)));
        draft.refuse(
            "InvalidZone",
            format!("Subnet `{name}` asks for zone `{zone}`, which is not available here"),
            hint,
        );
    }
    let others = network.iter().flat_map(|network| &network.subnets);
    for (other, block) in others.filter_map(|other| Some((other, other.cidr.filter(|block| overlap(*block, *cidr))?))) {
        let message = format!("Subnet `{name}` (`{cidr}`) would overlap `{}` (`{block}`)", other.id);
        draft.refuse("InvalidSubnet.Conflict", message, "Choose a block that is free");
    }
}

/// A public subnet gets a route straight to the internet gateway.
fn check_way_in(draft: &mut Draft<'_>, inventory: &Inventory, network: Option<&Network>, wanted: &WantedSubnet) {
    let WantedSubnet { name, availability_zone: zone, public: true, .. } = wanted else { return };
    if inventory.wavelength_zones.contains(zone) {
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

/// Each subnet gets a table of its own, so that a later change can route it alone.
fn create_subnet(
    draft: &mut Draft<'_>,
    vpc: &Ref<VpcId>,
    wanted: &WantedSubnet,
    gateway: Option<&Ref<RouteTarget>>,
) -> (StepKey, Ref<RouteTableId>) {
    let WantedSubnet { name, cidr, availability_zone: zone, .. } = wanted;
    let item = Some(name.as_str());
    let (subnet, table) = (StepKey::of(State::CreateSubnet, item), StepKey::of(State::CreateRouteTable, item));
    let op = CreateSubnet { vpc: vpc.clone(), name: name.clone(), cidr: *cidr, zone: zone.clone() };
    let step = Step::new(State::CreateSubnet, item, format!("Create subnet `{name}` with `{cidr}` in {zone}"), op);
    let undo = DeletePart::MadeBy(subnet.clone());
    draft.add(step.needing(vpc.maker()).undone_by(
        State::UndoCreateSubnet,
        format!("Delete the new subnet `{name}`"),
        undo,
    ));

    let op = CreateRouteTable { vpc: vpc.clone(), name: Some(name.clone()) };
    let step = Step::new(State::CreateRouteTable, item, format!("Create a route table for `{name}`"), op);
    let undo = DeleteRouteTable { vpc: vpc.clone(), made_by: table.clone() };
    draft.add(step.needing(vpc.maker()).undone_by(
        State::UndoCreateRouteTable,
        format!("Delete the new table of `{name}`"),
        undo,
    ));

    let mut needs = vec![subnet.clone(), table.clone()];
    if let Some(gateway) = gateway {
        let set = |from, to| SetRoute {
            vpc: vpc.clone(),
            table: Ref::made_by(&table),
            destination: DEFAULT_ROUTE.into(),
            from,
            to,
        };
        let summary = format!("Route `{DEFAULT_ROUTE}` in the table of `{name}` to the internet gateway");
        let attachment = gateway.maker().map(|_| StepKey::of(State::AttachInternetGateway, None));
        let step = Step::new(State::CreateRoute, item, summary, set(None, Some(gateway.clone())))
            .needing([&table])
            .needing(&attachment);
        let summary = format!("Delete the default route from the table of `{name}`");
        needs.push(draft.add(step.undone_by(State::UndoCreateRoute, summary, set(Some(gateway.clone()), None))));
    }
    let own = || Some(Ref::made_by(&table));
    let shift = |from, to| MoveSubnet { vpc: vpc.clone(), subnet: Ref::made_by(&subnet), from, to, gains: None };
    let step = Step::new(State::AssociateRouteTable, item, format!("Put `{name}` on its table"), shift(None, own()));
    draft.add(step.needing(&needs).undone_by(
        State::UndoAssociateRouteTable,
        format!("Take `{name}` off its table"),
        shift(own(), None),
    ));
    (subnet, Ref::made_by(&table))
}

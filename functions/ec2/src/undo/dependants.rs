//! Finds what has come to depend on a resource that an undo would delete.

use std::collections::BTreeSet;

use stepback_core::Undo;
use stepback_model::effect::Property;
use stepback_model::tags::Marks;

use crate::facts::{Address, Facts, Gateway, Holder, Item, Network, Route, RouteOrigin, RouteTable};
use crate::property::{self, Resource};

/// Why a resource that the change created cannot go. Each reason completes "The resource …".
pub fn dependants(created: &Property, undo: &Undo<'_>, facts: &Facts) -> Vec<String> {
    let (id, Some(resource)) = (created.id.as_str(), Resource::of(created)) else { return Vec::new() };
    let network = facts.network.as_ref();
    let reasons = match resource {
        Resource::Address => facts.address(id).map(|address| of_address(address, undo)),
        Resource::NatGateway if !facts.gateway(id).is_some_and(Gateway::is_live) => return Vec::new(),
        Resource::NatGateway => network.map(|network| of_nat_gateway(id, network, undo)),
        Resource::RouteTable => facts.table(id).map(|table| of_table(table, undo)),
        _ => network.map(|network| {
            occupants(resource, id, network, undo, facts).iter().map(|one| format!("is now in use by {one}")).collect()
        }),
    };
    let tagged = facts.marks(resource, id).into_iter().flat_map(Marks::reasons_to_stay);
    let claims = network.filter(|_| resource == Resource::Vpc).map(|network| claims_on_defaults(network, facts));
    reasons.into_iter().chain(claims).flatten().chain(tagged).collect()
}

/// A VPC takes its main route table, default security group and default ACL with it, whoever has adopted those.
fn claims_on_defaults(network: &Network, facts: &Facts) -> Vec<String> {
    let tables = network.tables.iter().filter(|table| table.main).map(|table| (table.id.as_str(), &table.marks));
    let others = facts.inventory.items.iter().filter(|item| item.is_default && item.vpcs.contains(&network.vpc));
    let parts = tables.chain(others.map(|item| (item.id.as_str(), &item.marks)));
    parts.flat_map(|(id, marks)| marks.reasons_to_stay().map(move |why| format!("has `{id}`, which {why}"))).collect()
}

fn of_address(address: &Address, undo: &Undo<'_>) -> Vec<String> {
    let is_own_work = |holder: &Holder| match holder {
        Holder::Seat(_) => undo.wrote(&property::holder(&address.id)),
        Holder::Gateway(gateway) => undo.wrote(&Property::existence(Resource::NatGateway, gateway)),
        Holder::Service(_) => false,
    };
    address
        .holder
        .iter()
        .filter(|holder| !is_own_work(holder))
        .map(|holder| format!("is now held by {holder}"))
        .collect()
}

fn of_nat_gateway(id: &str, network: &Network, undo: &Undo<'_>) -> Vec<String> {
    let routes = network.routes_to(id).map(|(table, route)| (&table.id, &route.destination));
    let others = routes.filter(|(table, destination)| !undo.wrote(&property::route(table, destination)));
    others.map(|(table, destination)| format!("now carries the route to `{destination}` in `{table}`")).collect()
}

fn of_table(table: &RouteTable, undo: &Undo<'_>) -> Vec<String> {
    let subnets = table.subnets.iter().filter(|(subnet, _)| !undo.wrote(&property::table_of(subnet)));
    let is_gained = |route: &&Route| {
        route.origin != RouteOrigin::Table
            && !undo.wrote(&property::route(&table.id, &route.destination))
            && !undo.wrote(&property::link(&table.id, route.target.as_str()))
    };
    let gained = table.routes.iter().filter(is_gained);
    (subnets.map(|(subnet, _)| format!("now routes `{subnet}`")))
        .chain(gained.map(|route| format!("has gained a route to `{}`", route.destination)))
        .chain((table.main || table.serves_gateway).then(|| "now serves the whole VPC or a gateway".to_owned()))
        .collect()
}

/// What others have put into a VPC or a subnet, or routed to an internet gateway, since the change created it.
fn occupants(resource: Resource, id: &str, network: &Network, undo: &Undo<'_>, facts: &Facts) -> BTreeSet<String> {
    let is_foreign = |resource: Resource, id: &str| !undo.wrote(&Property::existence(resource, id));
    if resource == Resource::InternetGateway {
        let tables = network.routes_to(id).map(|(table, _)| table.id.as_str());
        let foreign = tables.filter(|table| is_foreign(Resource::RouteTable, table));
        return foreign.map(|table| format!("a route in `{table}`")).collect();
    }
    let is_vpc = resource == Resource::Vpc;
    let is_inside = |item: &&Item| {
        !item.vpcs.is_empty() && !item.is_default && (is_vpc || item.uses.iter().any(|subnet| subnet == id))
    };
    let mut items: Vec<Item> = facts.inventory.items.iter().filter(is_inside).cloned().collect();
    if is_vpc {
        let tables = network.tables.iter().filter(|table| !table.main);
        items.extend(network.subnets.iter().map(|subnet| Item::new(Resource::Subnet, &subnet.id)));
        items.extend(tables.map(|table| Item::new(Resource::RouteTable, &table.id)));
    }
    let gateways = facts.gateways.iter().filter(|gateway| {
        (is_vpc || gateway.subnet.as_ref().is_some_and(|subnet| subnet.as_str() == id))
            && is_foreign(Resource::NatGateway, gateway.id.as_str())
    });
    let items = items.iter().filter(|item| is_foreign(item.resource, &item.id)).map(Item::as_obstacle);
    items.chain(gateways.map(|gateway| format!("NAT gateway `{}`", gateway.id))).collect()
}

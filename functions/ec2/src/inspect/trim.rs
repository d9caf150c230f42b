//! Drops what no planner will look at, because the facts must fit in a payload of 256 KiB.

use std::collections::BTreeSet;

use stepback_model::journal::Journal;
use stepback_model::plan::Plan;

use crate::actions::MoveSubnet;
use crate::facts::{Address, DEFAULT_ROUTE, Facts, Holder, Network, RouteTable};
use crate::fields::{AddressSelector, Holders};
use crate::query::Query;

/// Keeps what belongs to the query's target or VPC, what the query names, and the resources in `needed`.
pub fn trim(query: &Query, needed: &BTreeSet<String>, facts: &mut Facts) {
    let vpc = facts.network.as_ref().map(|network| network.vpc.clone());
    let mut addresses = std::mem::take(&mut facts.addresses);
    addresses.retain(|address| {
        let is_near = match &address.holder {
            Some(Holder::Seat(seat)) => facts.target_at(seat).is_some(),
            Some(Holder::Gateway(id)) => facts.gateway(id.as_str()).is_some_and(|gateway| gateway.vpc == vpc),
            Some(Holder::Service(_)) => false,
            None => vpc.is_some() && address.egress_vpc() == vpc,
        };
        is_near || needed.contains(address.id.as_str()) || query.names(address) || may_be_meant(query, address)
    });
    facts.gateways.retain(|gateway| {
        let is_holder = |address: &Address| matches!(&address.holder, Some(Holder::Gateway(id)) if *id == gateway.id);
        !gateway.is_gone() && (gateway.vpc == vpc || addresses.iter().any(is_holder))
    });
    facts.addresses = addresses;
    if let Some(network) = &mut facts.network {
        trim_routes(query, needed, network);
    }
}

/// Whether a request whose name finds nothing may have meant this address.
fn may_be_meant(query: &Query, address: &Address) -> bool {
    let [AddressSelector::Name(name)] = &query.addresses[..] else { return false };
    let is_on_old_holder =
        matches!((&query.moved_from, address.seat()), (Some(from @ Holders::Only(_)), Some(seat)) if from.allow(seat));
    is_on_old_holder || address.console_name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

/// Of a table that the change does not touch, only the routes that other subnets' paths may follow are kept.
fn trim_routes(query: &Query, needed: &BTreeSet<String>, network: &mut Network) {
    let old_tables = query.subnets.iter().filter_map(|id| Some(network.table_of(id)?.id.clone()));
    let touched: Vec<_> = old_tables.chain(query.new_table.clone()).collect();
    let stays_whole =
        |table: &RouteTable| table.serves_gateway || touched.contains(&table.id) || needed.contains(table.id.as_str());
    for table in network.tables.iter_mut().filter(|table| !stays_whole(table)) {
        table.routes.retain(|route| route.destination == DEFAULT_ROUTE || route.is_relayed() || route.is_way_out());
    }
}

/// The ids of what a change has written or relies on, and of the tables that its undo moves subnets back to.
pub fn needed_by_undo(plan: &Plan, journal: &Journal, facts: &Facts) -> BTreeSet<String> {
    let written = journal.0.values().flat_map(|entry| &entry.effects).map(|effect| effect.property.id.clone());
    let old_table = |op: MoveSubnet| match op.to {
        Some(table) => table.resolve(journal),
        None => Some(facts.network.as_ref()?.main_table()?.id.clone()),
    };
    let old_tables = plan.pending_undos(journal).filter_map(|task| old_table(task.op.get()?)).map(|id| id.to_string());
    written.chain(old_tables).chain(plan.uses.iter().cloned()).collect()
}

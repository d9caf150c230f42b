//! P5, checked at every write: service stays up.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use stepback_sandbox::Call;
use stepback_sandbox::resources::{GatewayState, RecordSet, Resources};

use crate::goal::routes_of;
use crate::promises::{Promise, Violation};

fn records(all: &Resources) -> impl Iterator<Item = &RecordSet> {
    all.hosted_zones.values().flat_map(|zone| &zone.records)
}

/// Each table with a target that carries no traffic.
fn dead_routes(all: &Resources) -> Vec<(&String, &String)> {
    let is_unready = |target: &&String| {
        target.starts_with("nat-")
            && all.nat_gateways.get(*target).is_none_or(|gateway| gateway.state != GatewayState::Available)
    };
    all.route_tables
        .iter()
        .flat_map(|(id, table)| table.routes.values().filter(is_unready).map(move |target| (id, target)))
        .collect()
}

pub fn check_service(calls: &[Call]) -> Vec<Violation> {
    let mut broken = Vec::new();
    let mut cached_until: BTreeMap<&String, Timestamp> = BTreeMap::new();
    for call in calls.iter().filter(|call| call.is_write && call.before != call.after) {
        let (before, after) = (&*call.before, &*call.after);
        broken.extend(
            crate::batch::outages(&before.batch, &after.batch)
                .into_iter()
                .map(|outage| format!("{} {outage}", call.action)),
        );
        let dead = dead_routes(after).into_iter().filter(|route| !dead_routes(before).contains(route));
        broken.extend(
            dead.map(|(table, gateway)| format!("{} left {table} routing to the unready {gateway}", call.action)),
        );

        // Other routes are just what `subnet-route` is asked for.
        let may_lose_routes = call.caller.session.contains("-subnet-route:");
        for subnet in before
            .subnets
            .keys()
            .filter(|subnet| after.subnets.contains_key(*subnet) && !may_lose_routes)
            .filter(|subnet| before.table_of(subnet).map(|(id, _)| id) != after.table_of(subnet).map(|(id, _)| id))
        {
            let kept = routes_of(after, subnet);
            let lost = routes_of(before, subnet)
                .into_iter()
                .filter(|(to, by)| to != stepback_model::facts::DEFAULT_ROUTE && kept.get(to) != Some(by));
            broken.extend(
                lost.map(|(to, _)| format!("{} moved {subnet} to a table without its route to {to}", call.action)),
            );
        }

        for old in records(before).filter(|old| !records(after).any(|new| new == *old)) {
            let until = call
                .in_sync_at
                .unwrap_or(call.at)
                .checked_add(Duration::from_secs(old.ttl.into()))
                .unwrap_or(Timestamp::MAX);
            for value in &old.values {
                cached_until.entry(value).and_modify(|known| *known = until.max(*known)).or_insert(until);
            }
        }
        for (_, released) in before.addresses.iter().filter(|(id, _)| !after.addresses.contains_key(*id)) {
            if records(after).any(|set| set.values.contains(&released.ip))
                || cached_until.get(&released.ip).is_some_and(|until| *until > call.at)
            {
                broken.push(format!("{} was released while DNS could still give it out", released.ip));
            }
        }
    }
    broken.into_iter().map(|detail| Violation { promise: Promise::ServiceStaysUp, detail }).collect()
}

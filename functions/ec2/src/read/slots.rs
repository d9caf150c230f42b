//! Reads just enough to tell what some slots hold.

use std::collections::BTreeSet;

use stepback_action::Context;
use stepback_model::effect::{Resource, Slot};
use stepback_model::error::Result;
use stepback_model::facts::{Facts, Network};

use super::{addresses, gateways, routing};

pub const PERMISSIONS: &[&str] = &["ec2:DescribeAddresses", "ec2:DescribeNatGateways", "ec2:DescribeRouteTables"];

pub async fn observe(cx: &Context, slots: &[&Slot]) -> Result<Facts> {
    let ids = |resource| {
        Vec::from_iter(
            slots.iter().filter(|slot| slot.resource == resource).map(|slot| slot.id.as_str()).collect::<BTreeSet<_>>(),
        )
    };
    let mut facts = Facts::default();
    if !ids(Resource::Address).is_empty() {
        facts.addresses = addresses::all(cx).await?;
    }
    for id in ids(Resource::NatGateway) {
        facts.gateways.extend(gateways::one(cx, id).await?);
    }
    let mut tables = routing::tables(cx, "association.subnet-id", &ids(Resource::Subnet)).await?;
    let unread: Vec<&str> = ids(Resource::RouteTable)
        .into_iter()
        .filter(|id| !tables.iter().any(|table| table.id.as_str() == *id))
        .collect();
    tables.extend(routing::tables(cx, "route-table-id", &unread).await?);
    facts.network = Some(Network { vpc: "".into(), subnets: Vec::new(), tables });
    Ok(facts)
}

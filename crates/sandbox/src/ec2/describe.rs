//! Reads: filtered, in pages, and with each resource as stale as chance has it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::shapes::{self, set};
use super::{Ec2, not_found};
use crate::http::{Answer, Rejection};
use crate::resources::Resources;
use crate::sample::ADDRESS_QUOTA;

struct Listing<T> {
    kind: fn(&Resources) -> &BTreeMap<String, T>,
    shape: fn(&Resources, &str, &T) -> Value,
    /// Each filter, with the path of the field that it tests. The first is the id.
    filters: &'static [(&'static str, &'static str)],
    /// The parameter that asks for particular ids, which must then exist.
    by_id: &'static str,
}

/// The values at a path, through any lists on the way.
fn values_at<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    let (field, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::Array(items) => items.iter().flat_map(|item| values_at(item, path)).collect(),
        _ if path.is_empty() => vec![value],
        _ => values_at(&value[field], rest),
    }
}

impl<T> Listing<T> {
    fn passes(&self, item: &Value, name: &str, wanted: &[&str]) -> Answer<bool> {
        let tags = values_at(item, "tagSet.item");
        let values = match (name.strip_prefix("tag:"), self.filters.iter().find(|(known, _)| *known == name)) {
            (Some(key), _) => tags.iter().filter(|tag| tag["key"] == key).map(|tag| &tag["value"]).collect(),
            (_, Some((_, path))) => values_at(item, path),
            _ if name == "tag-key" => tags.iter().map(|tag| &tag["key"]).collect(),
            _ => return Err(Rejection::new("InvalidParameterValue", format!("The filter '{name}' is invalid"))),
        };
        Ok(values
            .iter()
            .filter_map(|value| value.as_str())
            .any(|value| wanted.iter().any(|pattern| crate::iam::is_like(pattern, value))))
    }

    /// Every match, each with the id by which it is sorted.
    fn all(&self, call: &mut Ec2<'_>) -> Answer<Vec<(String, Value)>> {
        let mut items = Vec::new();
        for id in call.world.recent_ids(self.kind) {
            let view = call.world.stale_view();
            let item = (self.kind)(&view).get(&id).map(|resource| (self.shape)(&view, &id, resource));
            items.extend(item.filter(|item| !item.is_null()).map(|item| (id, item)));
        }
        let (ids, id_field) = (call.params.list(self.by_id), self.filters[0].1);
        if let Some(absent) = ids.iter().find(|id| !items.iter().any(|(_, item)| item[id_field] == **id)) {
            return Err(not_found(absent));
        }
        items.retain(|(_, item)| ids.is_empty() || ids.iter().any(|id| item[id_field] == *id));
        for (name, wanted) in call.params.filters() {
            self.passes(&Value::Null, name, &wanted)?;
            items.retain(|(_, item)| self.passes(item, name, &wanted).unwrap_or(false));
        }
        Ok(items)
    }

    fn page(&self, call: &mut Ec2<'_>, field: &str) -> Answer {
        let (after, size) = (call.params.get("NextToken").unwrap_or_default(), call.world.conditions.page_size.max(1));
        let mut items = self.all(call)?;
        items.retain(|(id, _)| id.as_str() > after);
        let token = (items.len() > size).then(|| items[size - 1].0.clone());
        Ok(json!({ field: set(items.into_iter().take(size).map(|(_, item)| item)), "nextToken": token }))
    }
}

/// Unpaginated. A new address may come without its IP.
pub fn addresses(call: &mut Ec2<'_>) -> Answer {
    let filters = &[
        ("allocation-id", "allocationId"),
        ("public-ip", "publicIp"),
        ("instance-id", "instanceId"),
        ("domain", "domain"),
    ];
    let mut items =
        Listing { kind: |all| &all.addresses, shape: shapes::address, filters, by_id: "AllocationId" }.all(call)?;
    let ips = call.params.list("PublicIp");
    if let Some(ip) = ips.iter().find(|ip| !items.iter().any(|(_, item)| item["publicIp"] == **ip)) {
        return Err(Rejection::new("InvalidAddress.NotFound", format!("Address '{ip}' not found.")));
    }
    items.retain(|(_, item)| ips.is_empty() || ips.iter().any(|ip| item["publicIp"] == *ip));
    for (id, item) in &mut items {
        if call.world.is_fresh(id) && call.world.random.bool() {
            item["publicIp"] = Value::Null;
        }
    }
    Ok(json!({ "addressesSet": set(items.into_iter().map(|(_, item)| item)) }))
}

pub fn nat_gateways(call: &mut Ec2<'_>) -> Answer {
    let filters =
        &[("nat-gateway-id", "natGatewayId"), ("vpc-id", "vpcId"), ("subnet-id", "subnetId"), ("state", "state")];
    Listing { kind: |all| &all.nat_gateways, shape: shapes::nat_gateway, filters, by_id: "NatGatewayId" }
        .page(call, "natGatewaySet")
}

pub fn route_tables(call: &mut Ec2<'_>) -> Answer {
    let filters = &[
        ("route-table-id", "routeTableId"),
        ("vpc-id", "vpcId"),
        ("association.subnet-id", "associationSet.item.subnetId"),
    ];
    Listing { kind: |all| &all.route_tables, shape: shapes::route_table, filters, by_id: "RouteTableId" }
        .page(call, "routeTableSet")
}

pub fn subnets(call: &mut Ec2<'_>) -> Answer {
    let filters = &[("subnet-id", "subnetId"), ("vpc-id", "vpcId"), ("availability-zone", "availabilityZone")];
    Listing { kind: |all| &all.subnets, shape: shapes::subnet, filters, by_id: "SubnetId" }.page(call, "subnetSet")
}

pub fn vpcs(call: &mut Ec2<'_>) -> Answer {
    Listing { kind: |all| &all.vpcs, shape: shapes::vpc, filters: &[("vpc-id", "vpcId")], by_id: "VpcId" }
        .page(call, "vpcSet")
}

pub fn internet_gateways(call: &mut Ec2<'_>) -> Answer {
    let filters = &[("internet-gateway-id", "internetGatewayId"), ("attachment.vpc-id", "attachmentSet.item.vpcId")];
    Listing { kind: |all| &all.vpcs, shape: shapes::internet_gateway, filters, by_id: "InternetGatewayId" }
        .page(call, "internetGatewaySet")
}

pub fn interfaces(call: &mut Ec2<'_>) -> Answer {
    let filters = &[("network-interface-id", "networkInterfaceId"), ("vpc-id", "vpcId"), ("subnet-id", "subnetId")];
    Listing { kind: |all| &all.interfaces, shape: shapes::interface, filters, by_id: "NetworkInterfaceId" }
        .page(call, "networkInterfaceSet")
}

pub fn instances(call: &mut Ec2<'_>) -> Answer {
    let filters = &[("instance-id", "instanceId"), ("vpc-id", "vpcId"), ("instance-state-name", "instanceState.name")];
    let page = Listing { kind: |all| &all.instances, shape: shapes::instance, filters, by_id: "InstanceId" }
        .page(call, "instances")?;
    let reservations = values_at(&page, "instances.item")
        .into_iter()
        .map(|instance| json!({ "instancesSet": set([instance.clone()]) }));
    Ok(json!({ "reservationSet": set(reservations), "nextToken": page["nextToken"] }))
}

pub fn account_attributes(call: &mut Ec2<'_>) -> Answer {
    let values = set([json!({ "attributeValue": call.limit(ADDRESS_QUOTA) })]);
    Ok(
        json!({ "accountAttributeSet": set([json!({ "attributeName": "vpc-max-elastic-ips", "attributeValueSet": values })]) }),
    )
}

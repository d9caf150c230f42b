//! Short ways to edit the routes, records and tags of the sample account.

use stepback_sandbox::resources::{Association, Endpoint, RecordSet, Resources, RouteTable, VpnGateway};
use stepback_sandbox::sample::{DATA_A, HOSTED_ZONE, SHARED_TABLE, VPC, interface_of};

pub const DEFAULT: &str = "0.0.0.0/0";
const S3: &str = "vpce-0c000000000000001";
const VPN: &str = "vgw-0c000000000000001";

pub type Edit = fn(&mut Resources);

pub fn table<'a>(all: &'a mut Resources, id: &str) -> &'a mut RouteTable {
    all.route_tables.get_mut(id).unwrap()
}

pub fn route(all: &mut Resources, id: &str, destination: &str, target: &str) {
    table(all, id).routes.insert(destination.into(), target.into());
}

pub fn set(name: &str, kind: &str, values: &[&str]) -> RecordSet {
    let values = values.iter().map(|value| (*value).to_owned()).collect();
    RecordSet { name: format!("{name}."), r#type: kind.into(), ttl: 60, values, ..RecordSet::default() }
}

pub fn add(all: &mut Resources, set: RecordSet) {
    all.hosted_zones.get_mut(HOSTED_ZONE).unwrap().records.insert(set);
}

pub fn tag(all: &mut Resources, id: &str, key: &str, value: &str) {
    all.tags_mut(id).unwrap().insert(key.into(), value.into());
}

pub fn association_with(instance: &str) -> Option<Association> {
    Some(Association { id: "eipassoc-0f000000000000001".into(), interface: interface_of(instance), private_ip: None })
}

/// Three subnets in two zones share a table that has an S3 endpoint and learns routes from a VPN.
pub fn share_a_table_with_an_endpoint(all: &mut Resources) {
    let service = "com.amazonaws.us-east-1.s3".into();
    let endpoint =
        Endpoint { vpc: VPC.into(), service, route_tables: [SHARED_TABLE.into()].into(), ..Endpoint::default() };
    all.endpoints.insert(S3.into(), endpoint);
    all.vpn_gateways.insert(
        VPN.into(),
        VpnGateway { vpc: Some(VPC.into()), routes: ["172.16.0.0/12".into()].into(), ..VpnGateway::default() },
    );
    table(all, SHARED_TABLE).propagating_vgws.insert(VPN.into());
    table(all, SHARED_TABLE).associations.insert(DATA_A.into(), "rtbassoc-0a000000000000003".into());
}

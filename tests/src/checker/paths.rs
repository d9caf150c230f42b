//! The checker's walk through route tables, on networks whose paths are known.

use stepback_rehearsal::paths::{DEFAULT, Destination, INTERNET, NAT64, has_way_in, path};
use stepback_rehearsal::{Harm, harms};
use stepback_sandbox::resources::{Resources, Tags, VpnGateway};

use crate::lived_in::builder::Builder;

/// A private subnet behind a NAT gateway, whose own subnet is behind a firewall.
struct Chain {
    builder: Builder,
    vpc: String,
    /// The private one, the gateway's and the firewall's.
    subnets: [String; 3],
    tables: [String; 3],
    hops: [String; 3],
}

fn chain() -> Chain {
    let mut builder = Builder::new(0);
    let (vpc, _) = builder.vpc("shop", "10.0.0.0/16");
    let subnets = ["app", "public", "firewall"].map(|name| builder.subnet(&vpc, name, "a"));
    let tables = ["app", "public", "firewall"].map(|name| builder.table(&vpc, name));
    let hops =
        [builder.nat_gateway(&subnets[1]), builder.firewall_endpoint(&subnets[2]), builder.internet_gateway(&vpc)];
    for ((subnet, table), hop) in subnets.iter().zip(&tables).zip(&hops) {
        builder.associate(table, subnet);
        builder.route(table, DEFAULT, hop);
    }
    Chain { builder, vpc, subnets, tables, hops }
}

fn hops_to(all: &Resources, subnet: &str, ip: &str) -> Option<Vec<String>> {
    path(all, subnet, Destination::Host(ip.parse().unwrap())).map(|path| path.hops)
}

#[test]
fn a_packet_takes_the_longest_prefix_hop_by_hop() {
    let Chain { mut builder, vpc, subnets: [app, ..], tables: [table, ..], hops } = chain();
    let out = path(&builder.all, &app, INTERNET).unwrap();
    assert_eq!((out.hops, out.is_inspected), (hops.to_vec(), true));
    assert_eq!(hops_to(&builder.all, &app, "192.168.1.1"), None);

    let gateway = VpnGateway { vpc: Some(vpc), routes: ["192.168.0.0/16".into()].into(), tags: Tags::new() };
    builder.all.vpn_gateways.insert("vgw-1".into(), gateway);
    builder.table_mut(&table).propagating_vgws.insert("vgw-1".into());
    builder.route(&table, "192.168.2.0/24", "pcx-deleted");
    assert_eq!(hops_to(&builder.all, &app, "192.168.1.1").unwrap(), ["vgw-1"]);
    assert_eq!(hops_to(&builder.all, &app, "192.168.2.1"), None);
}

#[test]
fn nat64_needs_a_nat_gateway() {
    let Chain { mut builder, vpc, subnets: [app, ..], tables: [table, ..], hops } = chain();
    let gateway = builder.egress_only_gateway(&vpc);
    builder.route(&table, "::/0", &gateway);
    assert_eq!(hops_to(&builder.all, &app, "2001:db8::1").unwrap(), [gateway]);
    assert_eq!(hops_to(&builder.all, &app, "64:ff9b::808:808"), None);
    builder.route(&table, NAT64, &hops[0]);
    assert_eq!(hops_to(&builder.all, &app, "64:ff9b::808:808").unwrap(), hops);
}

#[test]
fn a_nat_instance_needs_a_public_ip_and_another_subnet() {
    let Chain { mut builder, subnets: [app, public, _], tables: [table, outer, _], .. } = chain();
    let interface = builder.server("nat", &public).1;
    builder.route(&table, DEFAULT, &interface);
    assert_eq!(path(&builder.all, &app, INTERNET), None);
    builder.auto_assign(&interface);
    assert!(path(&builder.all, &app, INTERNET).is_some() && has_way_in(&builder.all, &interface));

    let mut fixed = Builder::new(1);
    fixed.all = builder.all.clone();
    fixed.interface_mut(&interface).auto_public_ip = None;
    fixed.address("nat", Some(&interface));
    let lost = Harm::SourceLost { subnet: app.clone(), destination: DEFAULT.into() };
    assert!(harms(&fixed.all, &builder.all).contains(&lost));

    builder.route(&outer, DEFAULT, &interface);
    assert!(path(&builder.all, &app, INTERNET).is_none() && !has_way_in(&builder.all, &interface));
}

#[test]
fn an_edit_to_one_table_harms_the_subnets_behind_it() {
    let Chain { mut builder, subnets: [app, public, _], tables: [_, table, _], hops, .. } = chain();
    let before = builder.all.clone();
    builder.route(&table, DEFAULT, &hops[2]);
    let retargeted = Harm::RouteRetargeted { subnet: public.clone(), destination: DEFAULT.into() };
    let uninspected = [&app, &public].map(|subnet| Harm::Uninspected { subnet: subnet.clone() });
    assert_eq!(harms(&before, &builder.all), uninspected.into_iter().chain([retargeted]).collect());

    builder.table_mut(&table).routes.remove(DEFAULT);
    assert!(harms(&before, &builder.all).contains(&Harm::RouteLost { subnet: app, destination: DEFAULT.into() }));
}

#[test]
fn an_internet_gateway_is_no_way_out_for_a_server_without_a_public_ip() {
    let Chain { mut builder, subnets: [app, ..], tables: [table, ..], hops, .. } = chain();
    let (interface, lost) =
        (builder.server("worker", &app).1, Harm::RouteLost { subnet: app, destination: DEFAULT.into() });
    let before = builder.all.clone();
    builder.route(&table, DEFAULT, &hops[2]);
    assert!(harms(&before, &builder.all).contains(&lost));
    builder.auto_assign(&interface);
    assert!(!harms(&before, &builder.all).contains(&lost));
}

#[test]
fn connections_must_come_in_through_the_firewall_that_their_answers_pass() {
    let Chain { mut builder, vpc, subnets: [_, public, _], hops: [_, firewall, gateway], .. } = chain();
    let (interface, edge) = (builder.server("web", &public).1, builder.table(&vpc, "edge"));
    builder.table_mut(&edge).edge_associations.insert(gateway, "rtbassoc-1".into());
    builder.route(&edge, "10.0.99.0/24", &firewall);
    assert!(!has_way_in(&builder.all, &interface));
    builder.route(&edge, "10.0.1.0/24", &firewall);
    assert!(has_way_in(&builder.all, &interface));
}

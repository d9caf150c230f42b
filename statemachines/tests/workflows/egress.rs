//! The plans of `egress-enable` and `egress-disable`.

use serde_json::json;
use stepback_ec2::Quota;
use stepback_ec2::facts::{
    Address, DEFAULT_ROUTE, Endpoint, Facts, Gateway, GatewayState, Holder, Network, PublicIp, Route, RouteOrigin,
    RouteTable,
};
use stepback_ec2::ids::EgressMark;
use stepback_model::ids::LockKey;
use stepback_model::tags::{Manager, Marks};

use crate::account::*;
use crate::planning::*;

pub const A: &str = "subnet-0000000a";
const B: &str = "subnet-0000000b";
const PUBLIC_A: &str = "subnet-000000fa";
const PUBLIC_B: &str = "subnet-000000fb";
pub const ENABLE_A: &str = "workflow: egress-enable\nsubnet_ids: [subnet-0000000a]\n";
const ENABLE_B: &str = "workflow: egress-enable\nsubnet_ids: [subnet-0000000b]\n";
const ENABLE_BOTH: &str = "workflow: egress-enable\nsubnet_ids: [subnet-0000000a, subnet-0000000b]\n";
pub const DISABLE_A: &str = "workflow: egress-disable\nsubnet_ids: [subnet-0000000a]\n";

/// Two zones, each with a public and a private subnet. `A` has the first table, and `B` uses the second, the main one.
pub fn fresh() -> Facts {
    let subnets = vec![subnet(A, "a"), subnet(B, "b"), subnet(PUBLIC_A, "a"), subnet(PUBLIC_B, "b")];
    let tables = vec![
        table("rtb-a", &[A], None),
        table("rtb-main", &[], None),
        table("rtb-public", &[PUBLIC_A, PUBLIC_B], Some("igw-1")),
    ];
    Facts {
        named_subnets: subnets.clone(),
        network: Some(Network::new(VPC.into(), subnets, tables)),
        ..Facts::default()
    }
}

/// The same, with egress for `A`.
pub fn enabled() -> Facts {
    let egress = Some(EgressMark::of(&VPC.into(), &"a".into()));
    let address = Address { holder: Some(Holder::Gateway("nat-1".into())), egress, marks: ours(), ..address(1) };
    let mut facts = Facts { addresses: vec![address], gateways: vec![gateway(PUBLIC_A)], ..fresh() };
    add_route(&mut facts, 0, route(DEFAULT_ROUTE, "nat-1"));
    facts
}

/// The same after `egress-disable`, which has kept the address.
fn disabled() -> Facts {
    Facts { addresses: vec![Address { holder: None, ..enabled().addresses.remove(0) }], ..fresh() }
}

pub fn network(facts: &mut Facts) -> &mut Network {
    facts.network.as_mut().expect("a network")
}

pub fn add_route(facts: &mut Facts, table: usize, route: Route) {
    network(facts).tables[table].routes.push(route);
}

#[test]
fn each_zone_gets_a_gateway_and_the_main_table_is_never_edited() {
    let plan = planned(ENABLE_BOTH, &edited(fresh(), |facts| add_route(facts, 1, route("10.1.0.0/16", "pcx-1"))));
    assert_eq!(
        steps(&plan),
        [
            "AllocateAddress/a < UndoAllocateAddress",
            "CreateNatGateway/a < UndoCreateNatGateway",
            "AllocateAddress/b < UndoAllocateAddress",
            "CreateNatGateway/b < UndoCreateNatGateway",
            "CreateRoute/rtb-a < UndoCreateRoute",
            "CreateRouteTable/subnet-0000000b < UndoCreateRouteTable",
            "CreateRoute/subnet-0000000b 10.1.0.0/16 < UndoCreateRoute",
            "CreateRoute/subnet-0000000b 0.0.0.0/0 < UndoCreateRoute",
            "AssociateRouteTable/subnet-0000000b < UndoAssociateRouteTable",
            "ReleaseTwins",
        ]
    );
    assert_eq!(awaited_by(&plan, "UndoAllocateAddress"), ["UndoCreateNatGateway/a"]);
    assert_eq!(awaited_by(&plan, "UndoCreateNatGateway"), ["UndoCreateRoute/rtb-a"]);
    assert_eq!(plan.view().monthly_cost_usd, 73.0);
}

#[test]
fn a_single_gateway_serves_subnets_that_share_a_table_by_one_route() {
    let facts = edited(fresh(), |facts| network(facts).tables[0] = table("rtb-a", &[A, B], None));
    assert_eq!(
        steps(&planned(&format!("{ENABLE_BOTH}gateways: single"), &facts))[1..],
        ["CreateNatGateway/a < UndoCreateNatGateway", "CreateRoute/rtb-a < UndoCreateRoute", "ReleaseTwins"]
    );
}

#[test]
fn a_subnet_that_shares_its_table_with_one_not_named_moves_to_its_own() {
    let facts = edited(enabled(), |facts| network(facts).tables[0] = table("rtb-a", &[A, B], None));
    assert_eq!(
        steps(&planned(ENABLE_A, &facts)),
        [
            "CreateRouteTable/subnet-0000000a < UndoCreateRouteTable",
            "CreateRoute/subnet-0000000a 0.0.0.0/0 < UndoCreateRoute",
            "ReplaceRouteTableAssociation/subnet-0000000a < UndoReplaceRouteTableAssociation",
        ]
    );
}

#[test]
fn what_holds_already_needs_no_steps() {
    let plan = planned(ENABLE_A, &enabled());
    assert_eq!(plan.steps, []);
    assert_eq!(
        plan.outputs,
        json!({ "vpc_id": VPC, "gateways": { "a": "nat-1" }, "public_ips": ["203.0.113.1"], "route_tables": { A: "rtb-a" } })
    );
    assert_eq!(planned(DISABLE_A, &disabled()).steps, []);
}

#[test]
fn a_kept_or_named_address_is_used_instead_of_a_new_one() {
    let named = Facts { addresses: vec![address(1)], ..fresh() };
    for plan in [planned(ENABLE_A, &disabled()), planned(&format!("{ENABLE_A}addresses: 203.0.113.1"), &named)] {
        assert_eq!(steps(&plan), ["CreateNatGateway/a < UndoCreateNatGateway", "CreateRoute/rtb-a < UndoCreateRoute"]);
        assert_eq!(plan.outputs["public_ips"], json!(["203.0.113.1"]));
    }
}

#[test]
fn a_working_route_is_replaced_only_on_request_and_a_dead_one_always() {
    let transit = edited(fresh(), |facts| add_route(facts, 0, route(DEFAULT_ROUTE, "tgw-1")));
    assert_eq!(codes(&refused(ENABLE_A, &transit)), ["RouteAlreadyExists"]);
    assert_eq!(
        steps(&planned(&format!("{ENABLE_A}replace_route: true"), &transit))[2],
        "ReplaceRoute/rtb-a < UndoReplaceRoute"
    );
    let plan = planned(ENABLE_A, &edited(enabled(), |facts| facts.gateways[0].state = GatewayState::Failed));
    assert_eq!(steps(&plan)[2], "ReplaceRoute/rtb-a < DropReplacedRoute");
    assert_warns(&plan, "the dead gateway `nat-1` is lost for good");
}

#[test]
fn enabling_is_refused_for_whatever_reads_reveal() {
    let cases: [(&str, Edit, &[&str]); 13] = [
        ("", |facts| *facts = Facts::default(), &["InvalidSubnetID.NotFound"; 2]),
        ("", |facts| facts.named_subnets[1].vpc = "vpc-2".into(), &["SeveralVpcs"]),
        ("", |facts| network(facts).tables[2].subnets.truncate(1), &["NoPublicSubnet"]),
        ("", |facts| network(facts).subnets[2].has_free_ip = false, &["InsufficientFreeAddressesInSubnet"]),
        ("", |facts| facts.gateways.push(gateway(A)), &["HostsGateway"]),
        (
            "",
            |facts| network(facts).tables[0].marks.managed_by = Some(Manager::Tool("Terraform: true".into())),
            &["Managed"],
        ),
        ("", |facts| facts.quotas.push(usage(Quota::Addresses, 4, 5)), &["AddressLimitExceeded"]),
        ("", |facts| facts.quotas.push(usage(Quota::NatGateways("b".into()), 5, 5)), &["NatGatewayLimitExceeded"]),
        ("", |facts| facts.quotas.push(usage(Quota::RouteTables(VPC.into()), 200, 200)), &["RouteTableLimitExceeded"]),
        (
            "",
            |facts| (0..400).for_each(|n| add_route(facts, 1, route(&format!("fd00:{n}::/32"), "pcx-1"))),
            &["PlanTooLarge"],
        ),
        ("addresses: 203.0.113.1", |facts| facts.addresses.push(address(1)), &["TooFewAddresses"]),
        ("replace_route: true", |facts| add_route(facts, 0, route(DEFAULT_ROUTE, "new-1")), &["UnknownRouteTarget"]),
        (
            "gateways: single\npublic_subnet_ids: [subnet-000000fa, subnet-000000fb]",
            |facts| network(facts).tables[2].subnets.truncate(1),
            &["NotPublic"],
        ),
    ];
    for (more, edit, expected) in cases {
        assert_eq!(codes(&refused(&format!("{ENABLE_BOTH}{more}"), &edited(fresh(), edit))), expected);
    }
}

#[test]
fn a_copy_gets_each_kind_of_route_in_its_own_way() {
    let cases: [(Edit, &[&str]); 5] = [
        (
            |facts| {
                network(facts).tables[1].propagating = vec!["vgw-1".into()];
                add_route(facts, 1, Route { origin: RouteOrigin::Learned, ..route("10.1.0.0/16", "vgw-1") });
            },
            &["EnablePropagation/subnet-0000000b vgw-1 < UndoEnablePropagation"],
        ),
        (
            |facts| {
                let tables = vec!["rtb-main".into()];
                network(facts).endpoints.push(Endpoint {
                    id: "vpce-1".into(),
                    tables,
                    subnet: None,
                    marks: Marks::default(),
                });
                add_route(facts, 1, route("pl-1", "vpce-1"));
            },
            &["JoinEndpoint/subnet-0000000b vpce-1 < UndoJoinEndpoint"],
        ),
        (
            |facts| network(facts).tables[1].routes[0].target = "eni-1".into(),
            &["ReplaceRoute/subnet-0000000b 10.0.0.0/16 < UndoReplaceRoute"],
        ),
        (
            |facts| {
                network(facts).tables[1].routes[0] = route("10.0.0.0/16", "eni-1");
                network(facts).subnets[0].cidr = "10.0.1.0/24".parse().ok();
            },
            &["ReplaceRoute/subnet-0000000b 10.0.0.0/16 < UndoReplaceRoute"],
        ),
        (|facts| add_route(facts, 1, Route { blackhole: true, ..route("10.1.0.0/16", "pcx-1") }), &[]),
    ];
    for (edit, expected) in cases {
        let (plain, mut more) =
            (steps(&planned(ENABLE_B, &fresh())), steps(&planned(ENABLE_B, &edited(fresh(), edit))));
        more.retain(|step| !plain.contains(step));
        assert_eq!(more, expected);
    }
}

#[test]
fn a_route_that_a_copy_would_lack_or_freeze_is_a_loss() {
    let cases: [(Edit, &str); 3] = [
        (
            |facts| add_route(facts, 1, Route { origin: RouteOrigin::Learned, ..route("10.1.0.0/16", "eni-1") }),
            "10.1.0.0/16",
        ),
        (|facts| add_route(facts, 1, route("172.16.0.1/32", "eni-1")), "172.16.0.1/32"),
        (
            |facts| {
                add_route(facts, 1, route("198.19.0.0/24", "eni-1"));
                network(facts).tables[1].failover_agent = Some("FSx".into());
            },
            "198.19.0.0/24",
        ),
    ];
    for (edit, destination) in cases {
        let (facts, name) = (edited(fresh(), edit), format!("route:{B}:{destination}"));
        assert_eq!(
            refused(ENABLE_B, &facts).iter().map(|reason| reason.loss.as_deref()).collect::<Vec<_>>(),
            [Some(&*name)]
        );
        assert_warns(&planned(&format!("{ENABLE_B}accept: [{name}]"), &facts), "accepted as");
    }
}

#[test]
fn disabling_takes_the_route_then_the_gateway_and_keeps_the_address_unless_asked() {
    let plan = planned(DISABLE_A, &enabled());
    assert_eq!(steps(&plan), ["DeleteRoute/rtb-a < UndoDeleteRoute", "DeleteNatGateway/nat-1"]);
    assert_eq!(plan.outputs["kept_ips"], json!(["203.0.113.1"]));
    let release = format!("{DISABLE_A}release_addresses: true");
    assert_eq!(steps(&planned(&release, &enabled()))[2], "ReleaseAddress/eipalloc-00000001");
    assert_eq!(steps(&planned(&release, &disabled())), ["ReleaseAddress/eipalloc-00000001"]);
}

#[test]
fn what_is_used_protected_or_somebody_elses_stays() {
    let cases: [(Edit, usize, &str); 6] = [
        (|facts| facts.gateways[0].marks.change = None, 1, "`nat-1` stays, because stepback did not create it"),
        (|facts| facts.gateways[0].marks.protected = true, 1, "`nat-1` stays, because it is tagged"),
        (|facts| add_route(facts, 1, route(DEFAULT_ROUTE, "nat-1")), 1, "routes in `rtb-main` still use it"),
        (|facts| add_route(facts, 0, route("198.51.100.0/24", "nat-1")), 1, "routes in `rtb-a` still use it"),
        (|facts| facts.addresses[0].marks.protected = true, 2, "stays, because it is tagged"),
        (
            |facts| (facts.addresses[0].marks, facts.addresses[0].egress) = Default::default(),
            2,
            "stays, because stepback did not allocate it",
        ),
    ];
    for (edit, count, words) in cases {
        let plan = planned(&format!("{DISABLE_A}release_addresses: true"), &edited(enabled(), edit));
        assert_warns(&plan, words);
        assert_eq!(plan.steps.len(), count, "{words}");
    }
}

#[test]
fn disabling_leaves_other_subnets_and_other_kinds_of_route_alone() {
    let shared = edited(enabled(), |facts| network(facts).tables[0] = table("rtb-a", &[A, B], Some("nat-1")));
    assert_eq!(
        steps(&planned(DISABLE_A, &shared)),
        [
            "CreateRouteTable/subnet-0000000a < UndoCreateRouteTable",
            "ReplaceRouteTableAssociation/subnet-0000000a < UndoReplaceRouteTableAssociation",
        ]
    );
    let plan = planned(DISABLE_A, &edited(fresh(), |facts| add_route(facts, 0, route(DEFAULT_ROUTE, "tgw-1"))));
    assert_eq!(plan.steps, []);
    assert_warns(&plan, "which is no NAT gateway, and stays");
}

#[test]
fn the_digest_follows_the_steps_and_not_the_order_of_reads() {
    let digest = |edit: Edit| planned(ENABLE_BOTH, &edited(fresh(), edit)).digest();
    let routes =
        digest(|facts| [1, 2].iter().for_each(|n| add_route(facts, 1, route(&format!("10.{n}.0.0/16"), "pcx-1"))));
    let reversed = digest(|facts| {
        [2, 1].iter().for_each(|n| add_route(facts, 1, route(&format!("10.{n}.0.0/16"), "pcx-1")));
        network(facts).subnets.reverse();
        network(facts).tables.reverse();
    });
    assert_eq!(routes, reversed);
    assert_ne!(routes, digest(|_| {}));
}

#[test]
fn the_digest_of_a_teardown_does_not_follow_the_order_of_reads_either() {
    let mut facts = enabled();
    facts.gateways.push(Gateway { id: "nat-2".into(), addresses: Vec::new(), ..gateway(PUBLIC_A) });
    facts.addresses.push(Address { marks: ours(), egress: facts.addresses[0].egress.clone(), ..address(2) });
    let digest = |facts: &Facts| planned(&format!("{DISABLE_A}release_addresses: true"), facts).digest();
    let first = digest(&facts);
    facts.gateways.reverse();
    facts.addresses.reverse();
    assert_eq!(digest(&facts), first);
}

#[test]
fn a_static_route_wins_over_a_learned_one_whichever_is_listed_first() {
    let route = |target: &str, origin: &str| json!({ "destination": "0.0.0.0/0", "target": target, "origin": origin, "blackhole": false });
    let routes = [route("vgw-1", "learned"), route("nat-1", "created")];
    let table = json!({ "id": "rtb-1", "main": false, "subnets": [], "serves_gateway": false, "propagating": ["vgw-1"], "routes": routes, "marks": {} });
    let table: RouteTable = serde_json::from_value(table).expect("a table");
    assert_eq!(table.route("0.0.0.0/0").expect("a route").target.as_str(), "nat-1");
}

#[test]
fn what_a_stack_owns_takes_the_lock_of_that_stack() {
    let text = format!("{ENABLE_A}addresses: [eipalloc-00000001]");
    let parts: [fn(&mut Facts) -> &mut Marks; 4] = [
        |facts| &mut facts.named_subnets[0].marks,
        |facts| &mut network(facts).tables[0].marks,
        |facts| &mut facts.gateways[0].marks,
        |facts| &mut facts.addresses[0].marks,
    ];
    let takes_it = |facts: &Facts| locks(&text, facts).contains(&LockKey::of("stack", "shop"));
    assert!(!takes_it(&enabled()));
    for (index, marks) in parts.into_iter().enumerate() {
        let mut facts = enabled();
        marks(&mut facts).managed_by = Some(Manager::Stack("shop".into()));
        assert!(takes_it(&facts), "{index}");
    }
    let mut elsewhere = enabled();
    elsewhere.gateways[0].marks.managed_by = Some(Manager::Stack("shop".into()));
    elsewhere.gateways[0].vpc = Some("vpc-00000002".into());
    assert!(!takes_it(&elsewhere));
}

#[test]
fn a_server_that_is_reached_over_ipv6_keeps_its_way_in() {
    let mut facts = fresh();
    add_route(&mut facts, 1, route("::/0", "igw-1"));
    network(&mut facts).tables.push(table("rtb-00000001", &[], None));
    add_route(&mut facts, 3, route("::/0", "eigw-1"));
    let request = format!("workflow: subnet-route\nsubnet_id: {B}\nroute_table_id: rtb-00000001");
    assert_eq!(planned(&request, &facts).differences.len(), 1);
    let ip = "2001:db8::1".parse().expect("an IP");
    facts.public_ips.push(PublicIp { ip, subnet: B.into(), holder: "i-1".into() });
    assert_eq!(refused(&request, &facts)[0].loss.as_deref(), Some("address:2001:db8::1"));
}

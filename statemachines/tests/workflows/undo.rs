//! Whether a finished change can still be undone.

use stepback_ec2::facts::{DEFAULT_ROUTE, Facts, GatewayState, Holder};
use stepback_ec2::{Attribute, Resource};
use stepback_model::effect::{AVAILABLE, Effect, Property};
use stepback_model::journal::Journal;
use stepback_model::journal::Status::Done;
use stepback_model::tags::Manager;

use crate::account::*;
use crate::addresses::{self, ATTACH, attached};
use crate::egress::{self, A, DISABLE_A, ENABLE_A, add_route, enabled, network};
use crate::journal::{allocated, journal, moved, routed};
use crate::planning::{Planned, planned};

/// Nothing blocks the undo in the account as the change left it, and each edit does.
#[track_caller]
fn assert_blocked(plan: &Planned, journal: &Journal, after: &Facts, cases: &[(Edit, &str, &str)]) {
    assert_eq!(plan.undo_obstacles(journal, after), []);
    for (edit, code, words) in cases {
        let blockers = plan.undo_obstacles(journal, &edited(after.clone(), *edit));
        assert!(
            matches!(&blockers[..], [only] if only.code == *code && only.message.contains(words)),
            "{blockers:?}: {words}"
        );
    }
}

#[test]
fn a_new_address_stays_once_it_has_moved_or_been_claimed() {
    let plan = planned(ATTACH, &addresses::fresh());
    let journal =
        journal([("AllocateAddress", Done, allocated()), ("AssociateAddress", Done, moved(None, Some("i-00000001")))]);
    let view = plan.undo_view(&journal);
    assert_eq!(
        view.steps.iter().map(|step| (step.step.as_str(), step.irreversible)).collect::<Vec<_>>(),
        [("UndoAssociateAddress", false), ("UndoAllocateAddress", true)]
    );
    let cases: [(Edit, _, _); 4] = [
        (|facts| *facts = attached(2), "ChangedSince", "is now `i-00000002`"),
        (
            |facts| facts.addresses[0].holder = Some(Holder::Gateway("nat-1".into())),
            "InUse",
            "held by NAT gateway `nat-1`",
        ),
        (|facts| facts.addresses[0].marks.protected = true, "InUse", "`stepback:protect`"),
        (
            |facts| facts.addresses[0].marks.managed_by = Some(Manager::Tool("Terraform: true".into())),
            "InUse",
            "managed by another tool",
        ),
    ];
    assert_blocked(&plan, &journal, &attached(1), &cases);
}

#[test]
fn an_address_goes_back_only_to_a_holder_that_is_there_and_free() {
    let plan = planned(&format!("{ATTACH}from: any"), &attached(2));
    let journal = journal([("AssociateAddress", Done, moved(Some("i-00000002"), Some("i-00000001")))]);
    let mut after = attached(1);
    after.targets.push(instance(2));
    after.targets[1].id = "eni-00000002".parse().expect("an id");
    let cases: [(Edit, _, _); 2] = [
        (|facts| facts.targets.truncate(1), "NoWayBack", "`i-00000002` is gone"),
        (|facts| facts.addresses.push(seated(address(2), 2)), "NoWayBack", "now has `203.0.113.2`"),
    ];
    assert_blocked(&plan, &journal, &after, &cases);
}

#[test]
fn a_new_gateway_stays_once_other_routes_use_it() {
    let journal = journal([
        ("AllocateAddress/a", Done, allocated()),
        ("CreateNatGateway/a", Done, Effect::created(Resource::NatGateway, "nat-1", AVAILABLE)),
        ("CreateRoute/rtb-a", Done, routed("rtb-a", None, Some("nat-1"))),
    ]);
    let cases: [(Edit, _, _); 2] = [
        (|facts| add_route(facts, 1, route(DEFAULT_ROUTE, "nat-1")), "InUse", "`0.0.0.0/0` in `rtb-main`"),
        (|facts| network(facts).tables[0].routes[1].target = "tgw-1".into(), "ChangedSince", "is now `tgw-1`"),
    ];
    assert_blocked(&planned(ENABLE_A, &egress::fresh()), &journal, &enabled(), &cases);
}

#[test]
fn a_new_table_stays_once_others_use_it_or_the_old_one_is_gone() {
    let mut facts = enabled();
    network(&mut facts).tables[0] = table("rtb-a", &[A, "subnet-other"], Some("nat-1"));
    let plan = planned(DISABLE_A, &facts);
    let shifted =
        Property::new(Resource::Subnet, A, Attribute::RouteTable).set(Some("rtb-a".into()), Some("rtb-new".into()));
    let journal = journal([
        ("CreateRouteTable/subnet-0000000a", Done, Effect::created(Resource::RouteTable, "rtb-new", AVAILABLE)),
        ("ReplaceRouteTableAssociation/subnet-0000000a", Done, shifted),
    ]);
    network(&mut facts).tables[0].subnets.remove(0);
    network(&mut facts).tables.push(table("rtb-new", &[A], None));
    let cases: [(Edit, _, _); 4] = [
        (|facts| network(facts).tables[3] = table("rtb-new", &[A, "subnet-x"], None), "InUse", "now routes `subnet-x`"),
        (|facts| add_route(facts, 3, route("10.1.0.0/16", "pcx-1")), "InUse", "has gained a route"),
        (|facts| network(facts).tables[3].serves_gateway = true, "InUse", "now serves"),
        (|facts| drop(network(facts).tables.remove(0)), "NoWayBack", "`rtb-a` is gone"),
    ];
    assert_blocked(&plan, &journal, &facts, &cases);
}

#[test]
fn a_route_is_not_restored_to_a_gateway_that_is_gone() {
    let mut facts = edited(enabled(), |facts| facts.gateways[0].marks.change = None);
    let plan = planned(DISABLE_A, &facts);
    network(&mut facts).tables[0].routes.pop();
    let journal = journal([("DeleteRoute/rtb-a", Done, routed("rtb-a", Some("nat-1"), None))]);
    assert_blocked(
        &plan,
        &journal,
        &facts,
        &[(|facts| facts.gateways[0].state = GatewayState::Deleting, "NoWayBack", "`nat-1` is gone")],
    );
}

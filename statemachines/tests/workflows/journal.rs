//! From the writes of a change to what differs in the account.

use serde_json::json;
use stepback_ec2::facts::{Facts, Network};
use stepback_ec2::{Attribute, Resource};
use stepback_model::effect::{AVAILABLE, Effect, Property, UNKNOWN_ID};
use stepback_model::journal::Status::{Done, Unknown, Void};
use stepback_model::journal::{Entry, Journal, Receipt, Status};
use stepback_model::time::{Seconds, Timestamp};
use stepback_route53::IP;
use stepback_statemachines::workflows;

use crate::account::{VPC, address, seated, subnet, table};

/// The writes in their order. `UndoX` undoes `X`.
pub fn journal<const N: usize>(writes: [(&str, Status, Effect); N]) -> Journal {
    let mut journal = Journal::default();
    for (key, status, effect) in writes {
        let sequence = journal.next_sequence();
        let mut receipt = Receipt { id: Some(effect.property.id.clone()), ..Receipt::default() };
        effect.after.iter().for_each(|ip| IP.set(&mut receipt, ip));
        let entry = Entry {
            sequence,
            status,
            at: Seconds(sequence).after(Timestamp::UNIX_EPOCH),
            unanswered: 0,
            generation: 0,
            tags_origin: true,
            undoes: key.strip_prefix("Undo").map(Into::into),
            irreversible: key == "ReleaseAddress",
            receipt,
            effects: vec![effect],
        };
        journal.0.insert(key.into(), entry);
    }
    journal
}

pub fn moved(from: Option<&str>, to: Option<&str>) -> Effect {
    Property::new(Resource::Address, "eipalloc-00000001", Attribute::Holder)
        .set(from.map(Into::into), to.map(Into::into))
}

pub fn allocated() -> Effect {
    Effect::created(Resource::Address, "eipalloc-00000001", "203.0.113.1")
}

pub fn routed(table: &str, from: Option<&str>, to: Option<&str>) -> Effect {
    let property = Property::new(Resource::RouteTable, table, Attribute::Route { destination: "0.0.0.0/0".into() });
    property.set(from.map(Into::into), to.map(Into::into))
}

fn released() -> Effect {
    Effect::deleted(Resource::Address, "eipalloc-00000001", "203.0.113.1")
}

fn perhaps(effect: Effect) -> Effect {
    Effect { uncertain: true, ..effect }
}

#[test]
fn writes_to_one_property_join_in_the_order_in_which_they_ran() {
    let journal = journal([("Z", Done, moved(Some("a"), None)), ("A", Done, moved(None, Some("b")))]);
    assert_eq!(journal.net_effects(workflows()), [moved(Some("a"), Some("b"))]);
}

#[test]
fn a_whole_rollback_leaves_nothing() {
    let journal = journal([
        ("Allocate", Done, allocated()),
        ("Associate", Unknown, moved(None, Some("a"))),
        ("UndoAssociate", Done, moved(Some("a"), None)),
        ("UndoAllocate", Done, released()),
    ]);
    assert_eq!(journal.net_effects(workflows()), []);
    assert_eq!(journal.undo_effects(workflows()), [moved(Some("a"), None), released()]);
}

#[test]
fn an_undo_that_was_refused_or_never_answered_cancels_nothing() {
    let net = |status| {
        journal([("Allocate", Done, allocated()), ("UndoAllocate", status, released())]).net_effects(workflows())
    };
    assert_eq!(net(Void), [allocated()]);
    assert_eq!(net(Unknown), [perhaps(allocated())]);
}

#[test]
fn a_create_that_never_answered_is_uncertain_until_its_undo_has_looked() {
    let lost = || ("Allocate", Unknown, Effect::created(Resource::Address, UNKNOWN_ID, ""));
    assert_eq!(journal([lost()]).net_effects(workflows()), [perhaps(lost().2)]);
    assert_eq!(journal([lost(), ("UndoAllocate", Done, released())]).net_effects(workflows()), []);
    let mut refused = journal([lost(), ("UndoAllocate", Void, released())]);
    assert_eq!(refused.net_effects(workflows()), [allocated()]);
    assert_eq!(refused.forward_effects(workflows()), [allocated()]);
    refused.0.values_mut().filter(|entry| entry.status == Void).for_each(|entry| entry.effects.clear());
    assert_eq!(refused.net_effects(workflows()), [perhaps(lost().2)]);
}

#[test]
fn the_routes_of_a_new_table_go_without_saying() {
    let (table, old) = (Effect::created(Resource::RouteTable, "new", AVAILABLE), routed("old", None, Some("nat-1")));
    let journal = journal([
        ("A", Done, table.clone()),
        ("B", Done, routed("new", None, Some("nat-1"))),
        ("C", Done, old.clone()),
    ]);
    assert_eq!(journal.net_effects(workflows()), [table, old]);
}

#[test]
fn only_a_write_that_may_have_happened_counts() {
    let with = |status| journal([("SetRecord/a", Done, allocated()), ("ReleaseAddress", status, released())]);
    assert_eq!(with(Void).touched_states(), ["SetRecord".to_owned()].into());
    assert_eq!((with(Void).point_of_no_return(), with(Void).last_write()), (None, Some(Timestamp::UNIX_EPOCH)));
    assert_eq!(with(Unknown).point_of_no_return(), Some(&"ReleaseAddress".into()));
}

#[test]
fn a_read_is_stale_only_while_it_shows_an_earlier_value_and_may_still_lag() {
    let (now, until) = (Timestamp::UNIX_EPOCH, Seconds(30).after(Timestamp::UNIX_EPOCH));
    let writes = journal([("A", Done, moved(Some("i-00000001"), Some("i-00000002")))]).recent_writes(until);
    let is_stale = |holder, at| {
        writes[0].is_missed_by(&Facts { addresses: vec![seated(address(1), holder)], ..Facts::default() }, at)
    };
    assert_eq!([is_stale(1, now), is_stale(2, now), is_stale(3, now), is_stale(1, until)], [true, false, false, false]);
}

#[test]
fn a_read_is_torn_while_a_subnet_that_has_just_moved_is_on_no_table_or_on_two() {
    let (now, until) = (Timestamp::UNIX_EPOCH, Seconds(30).after(Timestamp::UNIX_EPOCH));
    let property = Property::new(Resource::Subnet, "subnet-1", Attribute::RouteTable);
    let writes = journal([("A", Done, property.set(Some("rtb-1".into()), Some("rtb-2".into())))]).recent_writes(until);
    let is_torn = |listing: &[&str], at| {
        let tables = listing.iter().map(|id| table(id, &["subnet-1"], None)).collect();
        let network = Network::new(VPC.into(), vec![subnet("subnet-1", "us-east-1a")], tables);
        Facts { network: Some(network), ..Facts::default() }.is_torn(&writes[0], at)
    };
    assert_eq!([is_torn(&[], now), is_torn(&["rtb-2", "rtb-1"], now)], [true, true]);
    assert_eq!([is_torn(&["rtb-2"], now), is_torn(&["rtb-3"], now), is_torn(&[], until)], [false, false, false]);
}

#[test]
fn an_effect_is_flat_json_that_reads_back() {
    let effect = routed("rtb-1", None, Some("nat-1"));
    let expected = json!({
        "type": "route-table", "id": "rtb-1", "attribute": "route", "destination": "0.0.0.0/0", "before": null, "after": "nat-1",
    });
    assert_eq!(json!(effect), expected);
    assert_eq!(serde_json::from_value(expected).ok(), Some(effect));
}

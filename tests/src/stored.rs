//! What users have stored with a release must open in every later one. Each file in `tests/stored`
//! is a sandbox with its ledger, as that format was written, and is never edited.

use serde_json::json;
use stepback_model::report::Outcome::*;
use stepback_rehearsal::{differences, ledger_of};
use stepback_sandbox::{Account, UnreadableState};

use crate::stage::*;

const FORMAT_1: &str = include_str!("../stored/format-1.json");
const FORMAT_1_WITH_BATCH: &str = include_str!("../stored/format-1-batch.json");
const FORMAT_1_WITH_TRANSACTION: &str = include_str!("../stored/format-1-transaction.json");

#[test]
fn format_1_opens_whole() {
    let as_value = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    for stored in [FORMAT_1, FORMAT_1_WITH_BATCH, FORMAT_1_WITH_TRANSACTION] {
        assert_eq!(as_value(&Account::from_json(stored.as_bytes()).unwrap().to_json()), as_value(stored));
    }
}

#[test]
fn the_batch_changes_in_format_1_can_be_undone() {
    on_stage_with(Account::from_json(FORMAT_1_WITH_BATCH.as_bytes()).unwrap(), lagging(5), async |stage| {
        for id in ["held", "scaled", "swapped"] {
            ending(stage.amend("undo", &ledger_of(&stage.simulation).result(&id.into()).await.unwrap()).await, Done);
        }
        assert_eq!(differences(&batch_account().resources, &stage.simulation.resources()), []);
    });
}

#[test]
fn the_changes_in_format_1_can_be_shown_replayed_resumed_and_undone() {
    on_stage_with(Account::from_json(FORMAT_1.as_bytes()).unwrap(), lagging(5), async |stage| {
        let ledger = ledger_of(&stage.simulation);
        let heads = ledger.heads().await.unwrap();
        let listed: Vec<String> = heads.iter().map(|head| format!("{} {}", head.id, head.status())).collect();
        assert_eq!(listed, ["egress done", "rerouted done", "denied rolled-back", "web stuck"]);
        assert!(stage.run(json!(ledger.request(&heads[0].id).await.unwrap())).await.replayed);

        ending(stage.amend("resume", &ledger.result(&"web".into()).await.unwrap()).await, Done);
        for head in heads.iter().rev().filter(|head| head.outcome != Some(RolledBack)) {
            ending(stage.amend("undo", &ledger.result(&head.id).await.unwrap()).await, Done);
        }
        assert_eq!(differences(&sample_account().resources, &stage.simulation.resources()), []);
    });
}

#[test]
fn the_transaction_the_claim_and_the_proposal_in_format_1_can_be_acted_on() {
    on_stage_with(Account::from_json(FORMAT_1_WITH_TRANSACTION.as_bytes()).unwrap(), lagging(5), async |stage| {
        let ledger = ledger_of(&stage.simulation);
        assert_eq!(ledger.result(&"swept".into()).await.unwrap().outcome, Done);
        assert!(ledger.proposal(&"asked".into()).await.unwrap().unwrap().report.plan.is_some());
        ending(result(&stage.start_on("subnet-route", json!({ "stop": "asked" }))).await, Done);
        for (id, resource) in [("joined", "shop-production/api"), ("whole", "vpc-01f8941ad79474a2b")] {
            let undone = ending(stage.amend("undo", &ledger.result(&id.into()).await.unwrap()).await, Done);
            assert!(
                undone.changed.iter().chain(&undone.deleted).any(|effect| effect.slot.id == resource),
                "{undone:#?}"
            );
        }
    });
}

#[test]
fn a_newer_format_is_refused_by_name() {
    assert!(matches!(Account::from_json(br#"{"format": 2, "anything": 1}"#), Err(UnreadableState::Newer(2))));
    let newer_items = FORMAT_1.replace(r#""format":{"N":"1"}"#, r#""format":{"N":"2"}"#);
    on_stage_with(Account::from_json(newer_items.as_bytes()).unwrap(), lagging(0), async |stage| {
        assert_eq!(ledger_of(&stage.simulation).heads().await.unwrap_err().code, "NewerLedger");
    });
}

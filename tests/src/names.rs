//! Requests that name their resources by tags.

use serde_json::{Value, json};
use stepback_local::Run;
use stepback_model::report::Outcome::*;
use stepback_model::report::Report;
use stepback_rehearsal::{Sweep, Tally, Trial, is_resource_write, ledger_of};
use stepback_sandbox::resources::{Instance, Resources};
use stepback_sandbox::sample::*;

use crate::stage::*;
use crate::subjects::subject;

const OLD_STANDBY: &str = "i-0b000000000000009";

fn named(name: &str) -> Value {
    json!({ "tags": { "Name": name } })
}

fn failover() -> Value {
    json!({ "workflow": "eip-attach", "address": named("api"), "from": named("api"), "target": named("api-standby") })
}

fn tag(all: &mut Resources, id: &str, key: &str, value: &str) {
    all.tags_mut(id).unwrap().insert(key.into(), value.into());
}

fn move_the_standbys_name(all: &mut Resources) {
    tag(all, STANDBY, "Name", "retired");
    tag(all, WEB, "Name", "api-standby");
}

async fn plan(stage: &Stage, request: Value) -> Report {
    stage.run(with(request, json!({ "plan_only": true }))).await
}

fn messages(report: Report) -> Vec<String> {
    ending(report, Refused).reasons.into_iter().map(|reason| reason.message).collect()
}

#[test]
fn tags_give_the_plan_that_ids_give_whatever_the_resources_are_called() {
    on_stage(async |stage| {
        let by_ids = json!({ "workflow": "eip-attach", "address": API_ADDRESS, "from": API, "target": STANDBY });
        let planned = ending(plan(stage, failover()).await, Planned);
        assert_eq!([API, STANDBY].map(|id| planned.names.get(id)), [Some("api"), Some("api-standby")]);
        assert!(!stage.take_calls().iter().any(|call| call.action.contains("Write") || call.action.contains("Put")));

        stage.edit(move_the_standbys_name).await;
        let renamed = ending(plan(stage, by_ids).await, Planned);
        assert_eq!((&renamed.plan_digest, renamed.names.get(STANDBY)), (&planned.plan_digest, Some("retired")));
        assert_eq!(
            stage.refusal(with(failover(), json!({ "expect_plan": planned.plan_digest }))).await,
            ["PlanChanged"]
        );
    });
}

#[test]
fn only_a_request_with_tags_enters_the_state_that_finds_them() {
    on_stage(async |stage| {
        for (request, count) in [(attach_web(), 0), (failover(), 1)] {
            let run = stage.start(request);
            ending(result(&run).await, Done);
            let entries = |run: &Run| {
                let is_entry = |event: &&stepback_engine::Event| event.kind == "TaskStateEntered";
                run.history().iter().filter(is_entry).filter(|event| event.details["name"] == "FindTagged").count()
            };
            assert_eq!(entries(&run), count);
        }
    });
}

#[test]
fn none_or_several_refuse_the_change_and_list_the_candidates() {
    let edit = |all: &mut Resources| {
        tag(all, IDLE_ADDRESS, "Name", "api");
        all.instances.get_mut(STANDBY).unwrap().terminated = true;
    };
    on_edited_stage(edit, async |stage| {
        assert_eq!(stage.refusal(failover()).await, ["NoMatch", "SeveralMatches"]);
        let expected = [
            format!(
                "`target` matches nothing: no instance or interface has the tag `Name=api-standby`. Gone, and still \
                 tagged: `{STANDBY}` (api-standby, terminated). Candidates: `{API}` (api, running), `{WEB}` (web, running)"
            ),
            format!(
                "`address` takes one address, and 2 have the tag `Name=api`: `{API_ADDRESS}` (api, {API_IP}), \
                 `{IDLE_ADDRESS}` (api, {IDLE_IP})"
            ),
        ];
        assert_eq!(messages(plan(stage, failover()).await), expected);
        let nothing = json!({ "workflow": "egress-disable", "subnet_ids": [APP_A, named("app-c")] });
        assert_eq!(stage.refusal(nothing).await, ["NoMatch"]);
    });
}

#[test]
fn a_terminated_instance_and_a_primary_interface_are_no_second_match() {
    let edit = |all: &mut Resources| {
        let tags = all.instances[STANDBY].tags.clone();
        all.instances.insert(OLD_STANDBY.into(), Instance { terminated: true, tags, ..Instance::default() });
        tag(all, &interface_of(STANDBY), "Name", "api-standby");
    };
    on_edited_stage(edit, async |stage| assert_eq!(stage.done(failover()).await.outputs["target"], STANDBY));
}

#[test]
fn a_holder_that_is_gone_does_not_stop_a_failover_and_a_misspelt_one_is_refused_as_such() {
    on_stage(async |stage| {
        let request = with(failover(), json!({ "from": named("gone") }));
        assert_eq!(stage.refusal(request.clone()).await, ["NoMatch", "Resource.AlreadyAssociated"]);
        let release = json!({ "workflow": "eip-release", "address": named("api"), "from": named("gone") });
        assert!(messages(plan(stage, release).await)[0].starts_with("`from` matches nothing: no instance or"));
        stage.edit(|all| all.addresses.get_mut(API_ADDRESS).unwrap().association = None).await;
        assert!(stage.done(request).await.warnings.iter().any(|one| one.starts_with("`from` matches nothing")));
        assert_eq!(stage.holder(API_ADDRESS).as_deref(), Some(STANDBY));
    });
}

#[test]
fn a_wildcard_in_a_tag_matches_only_itself() {
    on_stage(async |stage| {
        for (key, value) in [("Name", "api*"), ("Name", "ap?"), ("Name", r"a\pi"), ("Na*", "api"), ("Name", "[a]pi")] {
            let request = with(attach_web(), json!({ "target": { "tags": { key: value } } }));
            assert_eq!(plan(stage, request.clone()).await.reasons[0].code, "NoMatch", "{key}={value}");
            stage.edit(|all| tag(all, WEB, key, value)).await;
            assert_eq!(ending(plan(stage, request).await, Planned).outputs["target"], WEB, "{key}={value}");
        }
    });
}

#[test]
fn a_list_takes_all_that_have_the_tags_and_is_then_checked_as_a_list_of_ids() {
    let edit = |all: &mut Resources| [APP_A, APP_B].into_iter().for_each(|id| tag(all, id, "tier", "private"));
    on_edited_stage(edit, async |stage| {
        let request = json!({ "workflow": "egress-enable", "subnet_ids": [{ "tags": { "tier": "private" } }, APP_A] });
        let by_ids = ending(plan(stage, enable(&[APP_A, APP_B])).await, Planned);
        assert_eq!(plan(stage, request.clone()).await.plan_digest, by_ids.plan_digest);
        let both = with(request, json!({ "public_subnet_ids": named("app-b") }));
        assert_eq!(stage.refusal(both).await, ["UnusableMatches"]);
    });
}

#[test]
fn a_resource_that_has_just_been_tagged_is_waited_for() {
    on_stage(async |stage| {
        let run = stage.start(with(failover(), json!({ "target": named("fresh") })));
        pause(10).await;
        stage.simulation.edit(|all| tag(all, STANDBY, "Name", "fresh"));
        assert_eq!(ending(result(&run).await, Done).outputs["target"], STANDBY);
    });
}

#[test]
fn a_tag_that_moves_alters_neither_an_approved_change_nor_its_replay_nor_its_undo() {
    let step = with(failover(), json!({ "step": "move" }));
    for request in [failover(), json!({ "workflow": "transaction", "steps": [step] })] {
        on_stage(async |stage| {
            let request = with(request, json!({ "id": "asked", "approval": true }));
            let run = stage.start(request.clone());
            pause(120).await;
            stage.edit(move_the_standbys_name).await;
            let proposal = ledger_of(&stage.simulation).proposal(&"asked".into()).await.unwrap().unwrap();
            assert_eq!(proposal.report.names.get(STANDBY), Some("api-standby"));
            assert!(stage.runner.answer_task(proposal.task_token.as_ref().unwrap(), Ok(json!({ "by": "ops" }))));
            let done = ending(result(&run).await, Done);
            assert_eq!(stage.holder(API_ADDRESS).as_deref(), Some(STANDBY));
            assert_eq!(done.names.get(STANDBY), Some("retired"));

            assert!(stage.done(request).await.replayed);
            stage.edit(|all| tag(all, API, "Name", "other")).await;
            ending(stage.amend("undo", &done).await, Done);
            assert_eq!(stage.holder(API_ADDRESS).as_deref(), Some(API));
        });
    }
}

#[test]
fn a_tag_that_moves_while_a_change_waits_for_its_locks_does_not_redirect_it() {
    on_stage(async |stage| {
        let dns = json!({ "hosted_zone": "example.com", "record": "standby.example.com" });
        let slow = stage.start(json!({ "workflow": "eip-attach", "address": API_IP, "target": API, "dns": dns }));
        pause(3).await;
        let run = stage.start(failover());
        pause(5).await;
        assert_eq!(stage.holder(API_ADDRESS).as_deref(), Some(API));
        stage.simulation.edit(move_the_standbys_name);
        ending(result(&slow).await, Done);
        assert_eq!(ending(result(&run).await, Done).outputs["target"], STANDBY);
    });
}

/// The second step's tags use an output, so only that step can find them.
fn transaction_with_late_tags() -> Value {
    let first = with(failover(), json!({ "step": "move" }));
    let subnet = json!({ "tags": { "serves": "${move.target}" } });
    let second =
        json!({ "step": "route", "workflow": "subnet-route", "subnet_id": subnet, "route_table_id": named("app-a") });
    json!({ "workflow": "transaction", "steps": [first, second] })
}

#[test]
fn the_checker_holds_a_change_to_the_resources_that_its_tags_mean() {
    let subject = subject(&[], |all| tag(all, DATA_A, "serves", STANDBY), transaction_with_late_tags());
    let mut sweep = Sweep::new(&subject);
    sweep.each_write(&Trial::default(), is_resource_write).unwrap();
    let tally = Tally::of(&sweep.finish().unwrap());
    assert_eq!(tally.failures, [""; 0]);
    assert!(
        ["done", "rolled-back"].iter().all(|outcome| tally.outcomes.contains_key(*outcome)),
        "{:?}",
        tally.outcomes
    );
}

#[test]
fn a_failover_by_name_survives_a_stop_at_every_state_and_a_fault_at_every_write() {
    let subject = subject(&[], |_| {}, failover());
    let (mut sweep, base) = (Sweep::new(&subject), Trial { conditions: lagging(5), ..Trial::default() });
    sweep.each_write(&base, |_| true).unwrap();
    sweep.each_step_twice(&base).unwrap();
    sweep.each_stop(&base, &[]).unwrap();
    let tally = Tally::of(&sweep.finish().unwrap());
    assert_eq!(tally.failures, [""; 0]);
    assert!(["done", "refused"].iter().all(|outcome| tally.outcomes.contains_key(*outcome)), "{:?}", tally.outcomes);
}

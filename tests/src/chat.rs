//! The messages for Slack and Teams.

use serde_json::{Value, json};
use stepback_core::{Context, Function, Settings};
use stepback_ec2::Resource;
use stepback_events::actions::Publish;
use stepback_model::effect::Effect;
use stepback_model::error::Error;
use stepback_model::report::Outcome::*;
use stepback_model::report::{Engine, Report};
use stepback_model::request::Origin;
use stepback_rehearsal::ledger_of;
use stepback_sandbox::resources::Resources;
use stepback_sandbox::sample::*;

use crate::network_subjects::move_to;
use crate::stage::*;
use crate::transactions::transaction;

/// The messages so far. Each must have the form and the size that Amazon Q Developer takes.
fn messages(stage: &Stage) -> Vec<Value> {
    let checked = |event: Value| {
        let message = &event["detail"];
        let (content, length) = (&message["content"], |text: &Value| text.as_str().unwrap().chars().count());
        assert_eq!((&message["version"], &message["source"]), (&json!("1.0"), &json!("custom")));
        assert!(length(&content["title"]) <= 250 && (1..=8000).contains(&length(&content["description"])));
        let next = content["nextSteps"].as_array().unwrap();
        assert!(!next.is_empty() && next.iter().all(|step| length(step) <= 350), "{message}");
        content.clone()
    };
    stage.events("stepback.chat").into_iter().map(checked).collect()
}

fn titles(stage: &Stage) -> Vec<String> {
    let title = |message: &Value| message["title"].as_str().unwrap().split_once(": ").unwrap().1.to_owned();
    messages(stage).iter().map(title).collect()
}

#[test]
fn a_result_says_who_why_and_what_and_gives_the_next_command() {
    on_stage(async |stage| {
        stage.set_faults(&["route53:ChangeResourceRecordSets:deny"]);
        let more = json!({ "id": "web", "on_failure": "hold", "started_by": "ana", "reason": "Ticket 7" });
        let stuck = ending(stage.run(with(attach_web(), more)).await, Stuck);
        stage.set_faults(&[]);
        ending(result(&stage.start_on("eip-attach", json!({ "resume": "web", "started_by": "bo" }))).await, Done);
        ending(stage.amend("undo", &stuck).await, Done);
        ending(stage.run(json!({ "workflow": "eip-attach" })).await, Invalid);

        let expected =
            ["eip-attach is stuck, and keeps its locks", "eip-attach is done", "The undo of eip-attach is done"];
        assert_eq!(titles(stage), [&expected[..], &["eip-attach has an invalid request"]].concat());
        let all = messages(stage);
        let text = |index: usize| all[index]["description"].as_str().unwrap();
        for words in
            ["Change `web`", "Started by `ana`: `Ticket 7`", "Cause: `SetRecord: ", "Left in the account:\n• `"]
        {
            assert!(text(0).contains(words), "{}", text(0));
        }
        assert!(text(1).contains("Resumed by `bo`"), "{}", text(1));
        assert_eq!(all[0]["nextSteps"][0], "Mend the cause, then continue: `stepback resume web --engine sandbox`");
        assert_eq!(all[1]["nextSteps"][1], "To take it back: `stepback undo web --engine sandbox`");
        let threads =
            stage.events("stepback.chat").into_iter().map(|event| event["detail"]["metadata"]["threadId"].clone());
        let threads = Vec::from_iter(threads);
        assert!(threads[0] == threads[1] && threads[1] == threads[2] && threads[2] != threads[3]);
    });
}

#[test]
fn a_request_for_approval_has_no_token_and_no_text_that_chat_would_act_on() {
    on_stage(async |stage| {
        let awkward = "` <!channel> @here <@U1> [a](https://evil.example) www.evil.example\n*b* \u{202e}";
        let more = json!({ "id": "evil.example", "approval": true, "started_by": "<at>ana</at>", "reason": awkward });
        stage.start(with(with(attach_web(), more), json!({ "name": "`@all" })));
        pause(120).await;
        let proposal = ledger_of(&stage.simulation).proposal(&"evil.example".into()).await.unwrap().unwrap();
        let [message] = &messages(stage)[..] else { panic!("one message") };
        assert!(!json!(stage.events("stepback.chat")).to_string().contains(proposal.task_token.as_ref().unwrap()));
        for active in ["<", ">", "@", "://", "](", "evil.example", "example.com", "\u{202e}"] {
            assert!(!message.to_string().contains(active), "`{active}` in {message:#}");
        }
        let description = message["description"].as_str().unwrap();
        assert!(description.lines().all(|line| line.matches('`').count() % 2 == 0), "{description}");
        let inert = r"`' ‹!channel› ＠here ‹＠U1› [a] (https[:]//evil[.]example) www[.]evil[.]example *b* \u{202e}`";
        assert!(description.contains(inert) && description.contains("Steps:\n• `"), "{description}");
        assert_eq!(message["nextSteps"][1], "Approve it: `stepback approve evil'.'example --engine sandbox`");
    });
}

#[test]
fn a_name_and_a_variable_are_shown_and_stay_text() {
    let rename = |all: &mut Resources| {
        all.instances.get_mut(WEB).unwrap().tags.insert("Name".into(), "<!here> `web`".into());
    };
    on_edited_stage(rename, async |stage| {
        stage.done(with(attach_web(), json!({ "vars": { "ticket": "<!channel>" }, "reason": "${vars.ticket}" }))).await;
        let message = messages(stage).remove(0);
        let description = message["description"].as_str().unwrap();
        assert!(description.contains("Started: `‹!channel›`"), "{description}");
        assert!(description.contains(&format!(r"'{WEB}' (‹!here› \u{{60}}web\u{{60}})")), "{description}");
    });
}

#[test]
fn the_longest_texts_still_fit() {
    on_stage(async |stage| {
        let (long, now) = ("😀".repeat(500), stage.simulation.now());
        let effects = vec![Effect::created(Resource::Vpc, &long, "available"); 10];
        let report = Report {
            id: Some("ab.".repeat(26).as_str().into()),
            origin: Origin { started_by: Some(long.clone()), reason: Some(long.clone()) },
            left: effects.clone(),
            created: effects,
            ..Report::new(Stuck, Engine::Sandbox, now).because("Plan", vec![Error::conflict("Long", &long)])
        };
        let cx = Context::new(&stage.simulation.sdk_config(), Settings::new(Engine::Sandbox, "stepback"), workflows());
        let input = json!({ "event": report, "state_machine": stage.runner.place.state_machine_arn("eip-attach") });
        Function::of::<Publish>().call(&cx, input).await.unwrap();
        let [message] = &messages(stage)[..] else { panic!("one message") };
        let description = message["description"].as_str().unwrap();
        assert!(description.len() <= 8000 && description.ends_with("`\n…"), "{description}");
    });
}

#[test]
fn plans_replays_steps_and_idle_runs_are_not_told() {
    on_stage(async |stage| {
        let whole = with(transaction(&[attach_web(), move_to(DATA_A, APP_A_TABLE)]), json!({ "id": "whole" }));
        ending(stage.run(with(whole.clone(), json!({ "plan_only": true }))).await, Planned);
        stage.done(whole.clone()).await;
        assert!(stage.done(whole).await.replayed);
        pause(60).await;
        ending(stage.run(attach_web()).await, Unchanged);
        let janitor = json!({ "workflow": "janitor", "grace": "0s", "include": IDLE_ADDRESS, "untagged_after": "0s" });
        stage.done(janitor.clone()).await;
        stage.done(with(janitor.clone(), json!({ "mode": "delete" }))).await;
        pause(60).await;
        ending(stage.run(with(janitor, json!({ "mode": "delete" }))).await, Unchanged);
        assert_eq!(titles(stage), ["transaction is done", "janitor is done"]);
        assert!(messages(stage)[1]["description"].as_str().unwrap().ends_with("In this run:\n• `1 deleted`"));
    });
}

#[test]
fn trouble_with_a_message_neither_repeats_the_result_nor_refuses_a_change() {
    for (fault, count) in [("events:PutEvents:throttle@2", 1), ("events:PutEvents:deny@2", 0)] {
        on_stage(async |stage| {
            stage.set_faults(&[fault]);
            stage.done(attach_web()).await;
            assert_eq!((stage.events("stepback").len(), messages(stage).len()), (1, count));
            stage.set_faults(&[fault]);
            let run = stage.start(with(move_to(DATA_A, APP_A_TABLE), json!({ "approval": true })));
            pause(120).await;
            assert!(run.result().is_none());
            assert_eq!((stage.events("stepback").len(), messages(stage).len()), (2, 2 * count));
        });
    }
}

/// Runs periodic recovery three times.
async fn keep_recovering(stage: &Stage) {
    for _ in 0..3 {
        pause(900).await;
        stage.runner.start_recovery(json!({})).unwrap();
        stage.runner.idle().await;
    }
}

#[test]
fn a_change_that_is_stuck_through_a_long_outage_is_told_once_unless_somebody_acts() {
    on_stage(async |stage| {
        stage.set_faults(&["route53:ChangeResourceRecordSets:deny", "ec2:ReleaseAddress:error"]);
        let stuck = ending(stage.run(attach_web()).await, Stuck);
        keep_recovering(stage).await;
        assert_eq!((stage.events("stepback").len(), messages(stage).len()), (4, 1));

        ending(stage.amend("resume", &stuck).await, Stuck);
        keep_recovering(stage).await;
        ending(stage.amend("abandon", &stuck).await, Done);
        let told = "eip-attach is stuck, and keeps its locks";
        assert_eq!(titles(stage), [told, told, "eip-attach was abandoned"]);
    });
}

#[test]
fn a_revert_that_an_outage_delays_is_told_once_and_again_when_it_is_done() {
    on_stage(async |stage| {
        stage.done(with(move_to(DATA_A, APP_A_TABLE), json!({ "revert_after": "1m" }))).await;
        stage.set_faults(&["ec2:Describe*:error"]);
        keep_recovering(stage).await;
        stage.set_faults(&[]);
        keep_recovering(stage).await;
        let refused = "The revert of subnet-route was refused, and the change is still in place";
        assert_eq!(titles(stage), ["subnet-route is done", refused, "The revert of subnet-route is done"]);
        assert!(messages(stage)[1]["description"].as_str().unwrap().contains("Recovery tries its revert again"));
    });
}

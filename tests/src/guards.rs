//! No guard is off without the request saying so, and a review covers them all.

use serde_json::{Value, json};
use stepback_ec2::Resource;
use stepback_ec2::facts::Item;
use stepback_model::report::Decision;
use stepback_model::report::Outcome::*;
use stepback_model::request::Request;
use stepback_sandbox::Account;
use stepback_sandbox::resources::RecordSet;
use stepback_sandbox::sample::*;
use stepback_statemachines::janitor::Found;
use stepback_statemachines::transaction::Transaction;

use crate::stage::*;
use crate::transactions::transaction;

const ATTACH: &str = "workflow: eip-attach, name: web, target: i-0123456789abcdef0";
const RELEASE: &str = "workflow: eip-release, name: web";
const ENABLE: &str = "workflow: egress-enable, subnet_ids: [subnet-0000000a]";
const REPLACE: &str = "workflow: batch-replace, compute_environment: etl, set: { max_vcpus: 8 }";
const JOIN: &str = "workflow: env-join, stack: shop, workload: api";
const JANITOR: &str = "workflow: janitor, mode: delete";

fn read(fields: &str) -> Result<Request, String> {
    workflows()
        .request_from_bytes(format!("{{ {fields} }}").as_bytes())
        .map_err(|problems| problems.into_iter().map(|problem| problem.message).collect())
}

#[track_caller]
fn assert_invalid(fields: &str, words: &str) {
    let problems = read(fields).expect_err(fields);
    assert!(problems.contains(words), "{fields}: {problems}");
}

#[test]
fn a_blank_guard_is_invalid_alone_and_in_a_step() {
    let of_the_whole = ["id", "account", "region", "plan_only", "expect_plan", "on_failure", "approval"];
    let guards = [
        (ATTACH, &of_the_whole[..]),
        (ATTACH, &["timeout", "approval_timeout", "rollback_alarms", "require", "verify"]),
        (RELEASE, &["from"]),
        (ATTACH, &["from"]),
        (ENABLE, &["public_subnet_ids", "addresses"]),
        (REPLACE, &["strategy", "canary", "keep_old", "drain_timeout"]),
        (JOIN, &["uses", "aliases", "min_version"]),
        (JANITOR, &["include", "exclude", "grace", "max_deletions"]),
    ];
    for (request, names) in guards {
        read(request).unwrap();
        for name in names {
            for blank in ["", "null", "~", "''", "' '", "{}"] {
                assert_invalid(&format!("{request}, {name}: {blank} "), name);
                if request != JANITOR {
                    assert_invalid(
                        &format!("workflow: transaction, steps: [{{ step: a, {request}, {name}: {blank} }}]"),
                        name,
                    );
                }
            }
        }
    }
    for (request, field) in [(ENABLE, "addresses"), (ENABLE, "public_subnet_ids"), (JANITOR, "exclude")] {
        assert_invalid(&format!("{request}, {field}: []"), field);
    }
    assert_invalid(&format!("{ATTACH}, rollback_alarms: {{ names: [errors], for: null }}"), "rollback_alarms.for");
    for name in ["id", "plan_only", "expect_plan"] {
        assert!(workflows().input(&json!({ "undo": "web", name: null }), &"eip-attach".into()).is_err(), "{name}");
    }
}

#[test]
fn a_blank_field_that_guards_nothing_counts_as_absent() {
    let blanks = "tags: null, dns: null, expires: null, allow_managed: null, accept: []";
    assert_eq!(read(&format!("{ATTACH}, {blanks}")).unwrap(), read(ATTACH).unwrap());
    read(&format!("{JOIN}, uses: [], aliases: []")).unwrap();
}

#[test]
fn a_capital_m_is_ambiguous_unless_hours_or_seconds_stand_beside_it() {
    for field in ["expires: 1M", "expires: 1d 6M", "timeout: 2M", "approval_timeout: 1M"] {
        assert_invalid(&format!("{ATTACH}, {field}"), "ambiguous");
    }
    assert_invalid(&format!("{JANITOR}, grace: 1M"), "ambiguous");
    assert_invalid(&format!("{JANITOR}, include: vpc, untagged_after: 3M"), "ambiguous");
    assert_invalid(&format!("workflow: transaction, steps: [{{ step: a, {ATTACH}, expires: 1M }}]"), "ambiguous");
    assert_eq!(read(&format!("{ATTACH}, expires: 1H30M")).unwrap(), read(&format!("{ATTACH}, expires: 90m")).unwrap());
}

#[test]
fn a_stored_request_is_read_although_a_new_one_like_it_is_invalid() {
    let step = with(attach_web(), json!({ "expires": "1M", "timeout": null }));
    let janitor = json!({ "workflow": "janitor", "exclude": [{ "tags": { "env": [""] } }] });
    for stored in [transaction(&[step]), janitor] {
        assert!(workflows().request(&stored).is_err());
        let request: Request = serde_json::from_value(stored).unwrap();
        if let Some(whole) = Transaction::of(&request) {
            assert_eq!(json!(whole.steps[0].known_request(&request, workflows()).unwrap())["expires"], "1m");
        }
    }
}

/// Whether `exclude` keeps the production address, or else why it is invalid.
fn keeps(exclude: &str) -> Result<bool, String> {
    let tags = [("env", "prod"), ("Name", "web-Äpfel"), ("kubernetes.io/role", "elb")];
    let address = Item {
        cidr: Some("203.0.113.5".into()),
        tags: tags.map(|(key, value)| (key.into(), value.into())).into(),
        ..Item::new(Resource::Address, "eipalloc-0123abcd")
    };
    let janitor = read(&format!("{JANITOR}, exclude: {exclude}"))?.own_fields().unwrap();
    Ok(Found::new(&janitor, address).is_excluded)
}

#[test]
fn an_exclude_covers_what_it_seems_to_name() {
    for exclude in [
        "'ENV = Prod'",
        r#"'env="prod"'"#,
        "'env=staging,prod'",
        "'env=[staging, prod]'",
        "'env=staging|prod'",
        "'env=pro*'",
        "'env=^pro.*'",
        "'name=web-äpfel'",
        "'Name=*-Äpfel'",
        "'tag:env:prod'",
        "'Tag:env=prod'",
        "'tags.env=prod'",
        "'tag:kubernetes.io/*'",
        "'tag=env'",
        "'type=address'",
        "'id=eipalloc-0123abcd'",
        "'allocation-id=eipalloc-0123abcd'",
        "'ip=203.0.113.5'",
        "{ tags: 'team, env' }",
        "{ tags: { env: 'staging, prod' } }",
    ] {
        assert_eq!(keeps(exclude), Ok(true), "{exclude}");
    }
    for exclude in ["'env=production'", "'env=pro'", "'env=*x'", "'team=prod'", "'tag:team'", "'type=vpc'", "'id:web'"]
    {
        assert_eq!(keeps(exclude), Ok(false), "{exclude}");
    }
}

#[test]
fn an_exclude_whose_meaning_cannot_be_told_is_invalid() {
    for exclude in [
        "['env=']",
        r#"['env=""']"#,
        "['']",
        "[null]",
        "[{}]",
        "[vpc, {}]",
        "{ tags: { env: '' } }",
        "{ tags: { env: [prod, ''] } }",
        "'env==prod'",
        "'env!=test'",
        "'team=web,env=prod'",
        "'Name=tag:env,Values=prod'",
        "{ tags: [{ Key: env, Value: prod }] }",
        "'env=${KEEP}'",
        "'env=/^prod/'",
        "'env=prod.+'",
        "'env=%ENV%'",
        "'env={{ keep }}'",
        "[{ env: prod }]",
        "prod",
    ] {
        assert!(keeps(exclude).is_err(), "{exclude}");
    }
}

fn safeguards() -> [(&'static str, Value); 8] {
    [
        ("approval", json!(true)),
        ("approval_timeout", json!("1h")),
        ("timeout", json!("1h")),
        ("settle", json!("1m")),
        ("on_failure", json!("hold")),
        ("allow_managed", json!(true)),
        ("account", json!(ACCOUNT)),
        ("accept", json!(["dns:www.example.com"])),
    ]
}

#[test]
fn the_plan_shows_each_safeguard_and_its_digest_covers_it() {
    on_stage(async |stage| {
        let janitor = json!({ "workflow": "janitor", "mode": "delete" });
        for request in [attach_web(), transaction(&[attach_web()]), janitor] {
            for (name, value) in safeguards() {
                if name == "allow_managed" && request["workflow"] == "janitor" {
                    continue;
                }
                let planned = stage.run(with(request.clone(), json!({ name: value, "plan_only": true }))).await;
                assert_eq!(planned.plan.unwrap().safeguards[name], value);
                let without = with(request.clone(), json!({ "expect_plan": planned.plan_digest }));
                assert_eq!(stage.refusal(without).await, ["PlanChanged"], "{name}");
            }
        }
    });
}

#[test]
fn a_reviewed_request_runs_with_its_safeguards_and_its_plan_dates_the_expiry() {
    let guarded = with(attach_web(), json!({ "timeout": "1h", "accept": ["dns:other.example.com"] }));
    for request in [transaction(std::slice::from_ref(&guarded)), guarded] {
        on_stage(async |stage| {
            let request = with(request, json!({ "expires": "7d" }));
            let planned = ending(stage.run(with(request.clone(), json!({ "plan_only": true }))).await, Planned);
            assert!(planned.plan.unwrap().expires_at.unwrap().to_string().starts_with("2030-01-08T"));
            let done = stage.done(with(request, json!({ "expect_plan": planned.plan_digest }))).await;
            assert_eq!(done.plan_digest, planned.plan_digest);
        });
    }
}

#[test]
fn a_step_accepts_its_own_losses_and_those_of_its_transaction() {
    let step = with(attach_web(), json!({ "accept": "dns:a.example.com" }));
    let request = workflows().request(&with(transaction(&[step]), json!({ "accept": "dns:b.example.com" }))).unwrap();
    let whole = Transaction::of(&request).unwrap();
    let accepted = whole.steps[0].known_request(&request, workflows()).unwrap().common.accept;
    assert_eq!(Vec::from_iter(accepted), ["dns:a.example.com", "dns:b.example.com"]);
}

#[test]
fn an_undo_accepts_only_the_losses_that_it_names_itself() {
    on_stage(async |stage| {
        stage.done(with(attach_web(), json!({ "id": "web", "accept": ["dns:a.example.com"] }))).await;
        let plan = async |more| {
            let order = with(json!({ "undo": "web", "plan_only": true }), more);
            ending(result(&stage.start_on("eip-attach", order)).await, Planned)
        };
        let (plain, accepting) = (plan(json!({})).await, plan(json!({ "accept": "dns:b.example.com" })).await);
        assert_ne!(plain.plan_digest, accepting.plan_digest);
        assert_eq!(json!(plain.plan.unwrap().safeguards), json!({}));
        assert_eq!(json!(accepting.plan.unwrap().safeguards), json!({ "accept": ["dns:b.example.com"] }));
    });
}

#[test]
fn recovery_does_not_ignore_a_limit_that_is_oddly_written() {
    on_stage(async |stage| {
        for trigger in [json!({ "only": "web" }), json!({ "only": null }), json!({ "plan_only": "true" })] {
            assert!(stage.runner.start_recovery(trigger).unwrap().ended().await.is_err());
        }
    });
}

#[test]
fn an_undo_is_refused_for_a_loss_until_it_accepts_it_and_then_states_it() {
    for request in [attach_web(), transaction(&[attach_web()])] {
        on_stage(async |stage| {
            let change = stage.done(with(request, json!({ "accept": "dns:blog.example.com" }))).await;
            let ip = change.outputs.get("s0").unwrap_or(&change.outputs)["public_ip"].as_str().unwrap().to_owned();
            let record = RecordSet {
                name: "blog.example.com.".into(),
                r#type: "A".into(),
                values: [ip].into(),
                ..RecordSet::default()
            };
            stage.edit(|all| all.hosted_zones.get_mut(HOSTED_ZONE).unwrap().records.extend([record])).await;

            let refusal = ending(stage.amend("undo", &change).await, Refused);
            assert_eq!(refusal.reasons[0].loss.as_deref(), Some("dns:blog.example.com"));
            let order = json!({ "undo": change.id, "accept": "dns:blog.example.com" });
            let undone = ending(result(&stage.start_on(&change.workflow.unwrap().to_string(), order)).await, Done);
            assert_warns(&undone, "accepted as `dns:blog.example.com`");
            // The record now names a released address, which is just what was accepted.
            stage.simulation.sandbox().take_log();
        });
    }
}

#[test]
fn a_plan_that_an_earlier_release_proposed_can_be_approved() {
    let account = Account::from_json(include_bytes!("../stored/format-1-transaction.json")).unwrap();
    on_stage_with(account, lagging(5), async |stage| {
        let (ledger, id) = (stepback_rehearsal::ledger_of(&stage.simulation), "asked".into());
        let mut proposal = ledger.proposal(&id).await.unwrap().unwrap();
        proposal.decision =
            Some(Decision { is_approved: true, by: "ops".into(), at: stage.simulation.now(), reason: None });
        ledger.save_proposal(&id, &proposal).await.unwrap();
        ending(result(&stage.start_on("subnet-route", json!({ "recover": id, "epoch": 1 }))).await, Done);
    });
}

#[test]
fn the_plan_of_an_undo_shows_what_it_alters_in_a_stack() {
    on_stage(async |stage| {
        stage.deploy_environment(crate::stacks::ENVIRONMENT_TEMPLATE, &[]).await;
        let joined = stage.done(crate::stacks::join("api", &["ALBWorkloads"])).await;
        let planned = result(&stage.start_on("env-join", json!({ "undo": joined.id, "plan_only": true }))).await;
        let differences = ending(planned, Planned).plan.unwrap().differences;
        assert!(differences.iter().any(|one| one.field.contains("LoadBalancer")), "{differences:?}");
    });
}

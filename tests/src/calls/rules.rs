//! What an installation may call, in code and in IAM.

use stepback_asl::StateMachine;
use stepback_core::Settings;
use stepback_infra::{Contents, artifacts, deployed_policy, keys};
use stepback_local::{Runner, Time, block_on};
use stepback_model::report::Engine;
use stepback_sandbox::{Caller, Conditions, Request, Sandbox};

use super::*;

/// A stage whose installation has these lists.
fn on_stage_listing<T>(targets: &str, roles: &str, play: impl AsyncFnOnce(&Stage) -> T) -> T {
    let work = async {
        let simulation = distribution().simulate(sample_account(), lagging(0));
        let lists =
            [("CallableTargets", targets), ("PassableRoles", roles)].map(|(name, arns)| (name.into(), arns.into()));
        let settings = Settings { lists: lists.into(), ..Settings::new(Engine::Sandbox, "stepback") };
        play(&Stage { runner: Runner::simulated(distribution().registry(), &simulation, settings), simulation }).await
    };
    block_on(Time::Simulated, Box::pin(work)).unwrap()
}

fn arn(service: &str, resource: &str) -> String {
    format!("arn:aws:{service}:{REGION}:{ACCOUNT}:{resource}")
}

fn calling(kind: &str, name: &str) -> Value {
    json!({ "workflow": "call", kind: name, "undo": "none" })
}

/// The name of each function of an installation.
fn own_functions() -> Vec<String> {
    let files = artifacts(&Contents::of(distribution().registry()));
    let templates = files.iter().filter(|(key, _)| key.ends_with(".template.json"));
    let mut names = Vec::new();
    for template in templates.map(|(_, text)| serde_json::from_str::<Value>(text).unwrap()) {
        let resources = template["Resources"].as_object().unwrap().values();
        let own = resources.filter_map(|one| one["Properties"]["FunctionName"]["Fn::Sub"].as_str());
        names.extend(own.map(|name| name.replace("${Prefix}", "stepback")));
    }
    assert!(names.len() > 50);
    names
}

fn own_machines() -> impl Iterator<Item = String> {
    StateMachine::all(distribution().registry()).map(|machine| format!("stepback-{machine}"))
}

#[test]
fn only_what_is_listed_is_called_and_that_goes_for_an_undo_and_a_later_step_too() {
    on_stage_listing("", "", async |stage| assert_eq!(stage.refusal(snapshot()).await, ["NotCallable"; 2]));
    let listed = [arn("lambda", "function:????-snapshot"), arn("states", "stateMachine:dr*")].join(",");
    on_stage_listing(&listed, "", async |stage| {
        stage.done(snapshot()).await;
        stage.done(calling("function", &format!("{ACCOUNT}:function:take-snapshot"))).await;
        let using_output = with(drain(), json!({ "input": { "id": "${a.snapshot}" } }));
        let sharing_lock = [snapshot(), drain()].map(|step| with(step, json!({ "locks": "orders" })));
        let alias = calling("function", "take-snapshot:live");
        let checked = json!({ "verify": [{ "tcp": "127.0.0.1:${outputs.a.port}" }] });
        let using_output = with(whole(&[snapshot(), using_output]), checked);
        for request in [drain(), alias, using_output, whole(&sharing_lock)] {
            assert_eq!(stage.refusal(request).await, ["NotCallable"]);
        }
    });
}

#[test]
fn a_target_that_is_missing_or_out_of_reach_refuses_the_change() {
    on_stage(async |stage| {
        stage.script("drain", |script| script.is_express = true);
        assert_eq!(stage.refusal(drain()).await, ["UnsupportedTarget"]);
        for kind in ["function", "state_machine", "automation"] {
            assert_eq!(stage.refusal(calling(kind, "absent")).await, ["TargetNotFound"]);
            let with_undo = with(snapshot(), json!({ "undo": { kind: "absent" } }));
            assert_eq!(stage.refusal(whole(&[failover(), with_undo])).await, ["TargetNotFound"]);
        }
        let abroad = arn("lambda", "function:take-snapshot").replace(REGION, "eu-west-1");
        assert_eq!(stage.refusal(calling("function", &abroad)).await, ["TargetElsewhere"]);
        assert_eq!(stage.refusal(with(failover(), json!({ "verify": { "function": "a:b:c" } }))).await, ["BadTarget"]);
    });
}

#[test]
fn no_part_of_the_installation_is_called_however_it_is_named() {
    on_stage_listing("*", "*", async |stage| {
        let close = "stepback-Shared-Close";
        let disguised = [
            format!("{close}:$LATEST"),
            format!("function:{close}"),
            format!("{ACCOUNT}:function:{close}:1"),
            arn("lambda", &format!("function:{close}:live")),
        ];
        for name in own_functions().into_iter().step_by(10).chain(disguised) {
            assert_eq!(stage.refusal(calling("function", &name)).await, ["OwnTarget"], "{name}");
        }
        for name in own_machines().chain([arn("states", "stateMachine:stepback-janitor:1")]) {
            let request = with(snapshot(), json!({ "undo": { "state_machine": name } }));
            assert_eq!(stage.refusal(request).await, ["OwnTarget"], "{name}");
        }
        // A user's own may well begin with the prefix.
        stage.script("stepback-drain", |_| {});
        stage.done(calling("function", "stepback-drain")).await;
        stage.done(calling("state_machine", "stepback-drain")).await;
    });
}

#[test]
fn no_state_machine_of_another_installation_is_called() {
    let files = artifacts(&Contents::of(distribution().registry()));
    let base: Value = serde_json::from_str(&files[keys::TEMPLATE]).unwrap();
    on_stage_listing("*", "*", async |stage| {
        for machine in StateMachine::all(distribution().registry()).map(|machine| machine.to_string()) {
            let mut all = base["Resources"].as_object().unwrap().values().map(|resource| &resource["Properties"]);
            let own = all.find(|own| own["StateMachineName"]["Fn::Sub"] == format!("${{Prefix}}-{machine}")).unwrap();
            let mut definition = files[&keys::definition(&machine)].clone();
            for (placeholder, name) in own["DefinitionSubstitutions"].as_object().unwrap() {
                let name = name["Fn::Sub"].as_str().unwrap_or_default().replace("${Prefix}", "other");
                definition = definition.replace(&format!("${{{placeholder}}}"), &name);
            }
            stage.script("other", |script| script.definition = definition);
            assert_eq!(stage.refusal(calling("state_machine", "other")).await, ["OwnTarget"], "{machine}");
        }
    });
}

#[test]
fn an_automations_role_may_be_made_of_variables_or_come_from_an_earlier_step() {
    let role = format!("arn:aws:iam::{ACCOUNT}:role/automation");
    let with_role =
        |role: &str| with(maintenance(), json!({ "input": { "InstanceId": API, "AutomationAssumeRole": role } }));
    on_stage_listing("*", &role, async |stage| {
        stage.done(with_role("arn:{{global:AWS_PARTITION}}:iam::{{ global:ACCOUNT_ID }}:role/automation")).await;
        assert_eq!(
            stage.refusal(with_role("arn:aws:iam::{{global:ACCOUNT_ID}}:role/admin")).await,
            ["RoleNotPassable"]
        );
        stage.script("take-snapshot", |script| script.reply = json!({ "role": role }));
        stage.done(whole(&[snapshot(), with_role("${a.role}")])).await;
    });
    on_stage_listing("*", "*", async |stage| {
        for unknown in ["{{ssm:/role}}", "{{ Absent }}"] {
            assert_eq!(stage.refusal(with_role(unknown)).await, ["RoleNotPassable"]);
        }
    });
}

#[test]
fn an_automation_runs_only_with_a_role_that_may_be_passed() {
    let role = |name: &str| format!("arn:aws:iam::{ACCOUNT}:role/{name}");
    on_stage_listing("*", &role("automation"), async |stage| {
        stage.done(maintenance()).await;
        for other in [role("admin"), String::new()] {
            let input = json!({ "InstanceId": API, "AutomationAssumeRole": other });
            let request = with(maintenance(), json!({ "undo": { "automation": "maintenance-mode", "input": input } }));
            assert_eq!(stage.refusal(request).await, ["RoleNotPassable"]);
        }
    });
    // IAM alone holds the same line.
    on_stage(async |stage| {
        *stage.runner.listed_arns.borrow_mut() = vec![arn("ssm", "document/*")];
        let cause = ending(stage.run(maintenance()).await, Outcome::RolledBack).cause.unwrap();
        assert!(cause.error.message.contains("iam:PassRole") && stage.called().is_empty(), "{cause:?}");
    });
}

#[test]
fn iam_denies_the_installations_own_parts_even_if_a_wildcard_lists_them() {
    let (registry, place) = (distribution().registry(), on_stage(async |stage| stage.runner.place.clone()));
    let spec = registry.function("CallTarget").unwrap().spec;
    let is_denied = |listed: &str, request: Request| {
        let policy = deployed_policy(&spec, &place, registry, &[listed.to_owned()]);
        let (caller, account) = (Caller { policy: Some(policy.into()), ..Caller::default() }, sample_account());
        let reply = Sandbox::new(account.clone(), Conditions::default()).answer(account.clock, &caller, &request);
        reply.unwrap().text().contains("AccessDenied")
    };
    let invoke = |name: &str| Request {
        method: "POST".into(),
        path: format!("/2015-03-31/functions/{name}/invocations"),
        ..Request::default()
    };
    let start = |name: &str| Request {
        target: Some("AWSStepFunctions.StartExecution".into()),
        body: json!({ "stateMachineArn": arn("states", &format!("stateMachine:{name}")), "name": "x" })
            .to_string()
            .into(),
        ..Request::default()
    };
    assert!(
        own_functions().iter().all(|name| is_denied("*", invoke(name)) && is_denied("*", invoke(&format!("{name}:1"))))
    );
    assert!(own_machines().all(|name| is_denied("*", start(&name)) && is_denied("*", start(&format!("{name}:1")))));
    assert!(!is_denied("*", invoke("take-snapshot")) && !is_denied("*", start("drain")));
    assert!(is_denied("arn:other", invoke("take-snapshot")) && is_denied("arn:other", start("drain")));
}

#[test]
fn an_upgrade_leaves_the_family_disabled_and_its_list_empty() {
    let files = artifacts(&Contents::of(distribution().registry()));
    let (_, base) = files.iter().find(|(key, _)| *key == keys::TEMPLATE).unwrap();
    let parameters = &serde_json::from_str::<Value>(base).unwrap()["Parameters"];
    let defaults = ["EnableCall", "EnableWait", "CallableTargets"].map(|name| &parameters[name]["Default"]);
    assert_eq!(defaults, ["false", "false", ""]);
}

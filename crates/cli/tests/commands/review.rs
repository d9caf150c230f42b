//! Saved plans, and Markdown.

use std::fs;

use serde_json::{Value, json};
use stepback_sandbox::sample;

use crate::{ATTACH, Laptop, Ran};

const FAILOVER: &str = "workflow: eip-attach\naddress: 203.0.113.10\nfrom: any\ntarget: i-0b000000000000001\n";
const AWKWARD: &str = "``` <img src=x> @all [a](//b) | #1";

impl Laptop {
    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// Saves the plan of a request, and gives the file.
    fn save_plan(&self, input: &str) -> String {
        let path = self.path("plan.json");
        assert_eq!(self.json(&format!("plan - --out {path}"), input)["outcome"], "planned");
        path
    }

    fn account(&self) -> Value {
        self.json("sandbox show", "")["resources"]["addresses"].clone()
    }
}

#[track_caller]
fn assert_fails(ran: &Ran, status: i32, words: &str) {
    let both = format!("{}{}", ran.stdout, ran.stderr);
    assert!(ran.status == status && both.contains(words), "exit status {}:\n{both}", ran.status);
}

fn drift(laptop: &Laptop) {
    let other =
        format!("{{workflow: eip-attach, address: {}, from: any, target: {}}}", sample::API_ADDRESS, sample::WEB);
    assert_eq!(laptop.json("run -", &other)["outcome"], "done");
}

#[test]
fn a_saved_plan_runs_once_and_its_id_gives_the_first_result() {
    let laptop = Laptop::new();
    let plan = laptop.save_plan(ATTACH);
    let saved: Value = serde_json::from_slice(&fs::read(&plan).unwrap()).unwrap();
    let result = laptop.json(&format!("run --plan {plan} --id web"), "");
    assert_eq!(
        (&result["outcome"], &result["plan_digest"]),
        (&json!("done"), &saved["contents"]["planned"]["plan_digest"])
    );
    assert_eq!(laptop.json(&format!("run --plan {plan} --id web"), "")["replayed"], true);
    assert_fails(&laptop.run(&format!("run --plan {plan}"), ""), 3, "-  1. Allocate");
}

#[test]
fn a_plan_that_has_drifted_is_refused_with_the_difference() {
    let laptop = Laptop::new();
    let plan = fs::read_to_string(laptop.save_plan(FAILOVER)).unwrap();
    drift(&laptop);
    let before = laptop.account();
    let commands = [
        ("run --plan - --id late", plan.as_str()),
        ("run --plan - --id posted --format markdown", &plan),
        ("run - --id digest --expect-plan 0123456789abcdef", FAILOVER),
        ("run examples/eip-attach.yaml --plan -", &plan),
    ];
    laptop.snapshot("drifted", &commands);
    assert_eq!(laptop.account(), before);
}

#[test]
fn a_plan_that_drifts_while_it_awaits_approval_is_refused_with_the_difference() {
    let laptop = Laptop::new();
    laptop.run("run - --id late", &format!("{FAILOVER}approval: true"));
    drift(&laptop);
    let result = laptop.json("approve late", "");
    let has = |sign: &str, words: &str| {
        let lines = result["plan_difference"].as_array().unwrap().iter().filter_map(Value::as_str);
        lines.filter(|line| line.starts_with(sign)).any(|line| line.contains(words))
    };
    assert!(result["outcome"] == "refused" && has("+", sample::WEB) && !has("-", sample::WEB), "{result:#}");
}

#[test]
fn a_plan_runs_only_in_its_own_account_and_region() {
    let laptop = Laptop::new();
    let request = stepback_statemachines::workflows().request_from_bytes(ATTACH.as_bytes()).unwrap();
    for (field, other, code) in [("account", "999999999999", "WrongAccount"), ("region", "eu-west-1", "WrongRegion")] {
        let mut planned = laptop.json("plan -", ATTACH);
        planned[field] = other.into();
        let saved = stepback_client::SavedPlan::new(&request, &serde_json::from_value(planned).unwrap()).unwrap();
        assert_fails(&laptop.run("run --plan -", &saved.to_json()), 3, code);
    }
    assert_eq!(laptop.json("list", ""), json!([]));
}

#[test]
fn a_file_that_is_edited_damaged_or_no_plan_is_an_error() {
    let laptop = Laptop::new();
    let plan = fs::read_to_string(laptop.save_plan(ATTACH)).unwrap();
    for (text, words) in [
        (plan.replace("www.example.com", "api.example.com"), "edited or damaged"),
        (plan.replace("Allocate", "Look at"), "edited or damaged"),
        (plan[..plan.len() / 2].to_owned(), "edited or damaged"),
        (plan.replace("format\": 1", "format\": 2"), "has format 2"),
        (ATTACH.to_owned(), "not a saved plan"),
        ("[1]".to_owned(), "not a saved plan"),
        (String::new(), "not a saved plan"),
    ] {
        assert_fails(&laptop.run("run --plan -", &text), 2, words);
    }
    assert_fails(&laptop.run("run --plan no-such-file", ""), 2, "cannot be read");
    assert_eq!(laptop.json("list", ""), json!([]));
    let as_on_windows = format!("\u{feff}{}", plan.replace('\n', "\r\n"));
    assert_eq!(laptop.json("run --plan -", &as_on_windows)["outcome"], "done");
}

#[test]
fn a_refused_plan_leaves_no_file_to_run_and_no_other_file_is_replaced() {
    let laptop = Laptop::new();
    let plan = laptop.save_plan(ATTACH);
    assert_eq!(laptop.run(&format!("plan - --out {plan}"), &format!("{ATTACH}region: eu-west-1")).status, 3);
    assert!(!fs::exists(&plan).unwrap());

    let request = laptop.path("request.yaml");
    fs::write(&request, ATTACH).unwrap();
    assert_fails(&laptop.run(&format!("plan {request} --out {request}"), ""), 2, "is not a saved plan");
    assert_eq!(fs::read_to_string(request).unwrap(), ATTACH);
}

/// Parts a document into its blocks of code and all else, by the loosest rule by which a parser ends a block.
fn code_and_rest(markdown: &str) -> (String, String) {
    let (mut code, mut rest, mut is_in_code) = (String::new(), String::new(), false);
    for line in markdown.split(['\n', '\r']) {
        match line.trim_start().starts_with("```") && !line.starts_with("    ") {
            true => is_in_code = !is_in_code,
            false if is_in_code => code += &format!("{line}\n"),
            false => rest += &format!("{line}\n"),
        }
    }
    assert!(!is_in_code, "{markdown}");
    (code, rest)
}

#[track_caller]
fn assert_stays_text(markdown: &str) {
    let (code, rest) = code_and_rest(markdown);
    assert!(code.contains("<img src=x> @all [a](//b) | #1") && !rest.contains(['<', '@', '[', '|']), "{markdown}");
}

#[test]
fn awkward_text_in_a_tag_a_reason_or_a_variable_stays_text_in_markdown() {
    let markdown = |laptop: &Laptop, line: &str, request: &Value| {
        laptop.run(&format!("{line} --format markdown"), &request.to_string()).stdout
    };
    let attach = json!({ "workflow": "eip-attach", "name": "web", "target": sample::WEB });
    let with = |name: &str, value: Value| {
        let mut request = attach.clone();
        request[name] = value;
        request
    };

    let laptop = Laptop::new();
    laptop.edit(|account| {
        account.resources_mut().tags_mut(sample::WEB).unwrap().insert("Name".into(), format!("\n```\n{AWKWARD}"));
    });
    assert_stays_text(&markdown(&laptop, "plan -", &attach));
    assert_stays_text(&markdown(&laptop, "run -", &attach));

    let laptop = Laptop::new();
    let mut variable = with("vars", json!({ "name": AWKWARD }));
    variable["name"] = "${vars.name}".into();
    assert_stays_text(&markdown(&laptop, "plan -", &variable));
    assert_stays_text(&markdown(&laptop, "plan -", &with(AWKWARD, json!(1))));

    markdown(&laptop, "run - --id why", &with("reason", json!(AWKWARD)));
    assert_stays_text(&markdown(&laptop, "show why", &Value::Null));
}

#[test]
fn a_long_plan_fits_a_comment_and_its_drift_is_still_shown() {
    // The plan quotes the fields of each step that shares its address with an earlier one.
    let tags = Value::from_iter((0..45).map(|number| (format!("{AWKWARD} {number}"), json!("é".repeat(120)))));
    let step = |number: u32| {
        let (address, target) = (sample::API_IP, sample::STANDBY);
        json!({ "step": format!("s{number}"), "workflow": "eip-attach", "address": address, "from": "any", "target": target, "tags": tags })
    };
    let request = json!({ "workflow": "transaction", "steps": Vec::from_iter((0..7).map(step)) }).to_string();
    let laptop = Laptop::new();
    let markdown = laptop.run("plan - --format markdown", &request).stdout;
    assert!(laptop.run("plan -", &request).stdout.len() > 65_536 && markdown.len() <= 60_000, "{}", markdown.len());
    let (code, rest) = code_and_rest(&markdown);
    assert!(rest.contains("cut short") && code.contains(" 7. s6") && code.contains("Plan digest"), "{markdown}");
    assert_stays_text(&markdown);

    // This plan does not fit in the cause of a failed execution.
    let plan = laptop.save_plan(&request);
    drift(&laptop);
    assert_fails(&laptop.run(&format!("run --plan {plan}"), ""), 3, "+  1. s0: Move");
}

#[test]
fn a_plan_and_a_result_read_well_in_markdown() {
    let commands =
        [("run - --id web --format markdown", ATTACH), ("plan examples/eip-release.yaml --format markdown", "")];
    Laptop::new().snapshot("markdown", &commands);
}

#[test]
fn a_saved_plan_keeps_its_variables_and_is_refused_when_its_tags_select_another_resource() {
    let laptop = Laptop::new();
    let mark = |ours: &str, other: &str| {
        laptop.edit(|account| {
            account.resources_mut().tags_mut(ours).unwrap().insert("role".into(), "next".into());
            account.resources_mut().tags_mut(other).unwrap().remove("role");
        });
    };
    let request = "{workflow: eip-attach, vars: {role: null}, address: 203.0.113.10, from: any, target: {tags: {role: '${vars.role}'}}}";
    let plan = laptop.path("plan.json");
    mark(sample::STANDBY, sample::WEB);
    assert_eq!(laptop.run(&format!("plan - --var role=next --out {plan}"), request).status, 0);
    assert_fails(&laptop.run(&format!("run --plan {plan} --var role=last"), ""), 2, "Leave `--var` out");
    assert_fails(
        &laptop.run(&format!("run - --plan {plan} --var role=last"), request),
        3,
        "not the one that was planned",
    );

    mark(sample::WEB, sample::STANDBY);
    let refused = laptop.run(&format!("run --plan {plan}"), "");
    assert_fails(&refused, 3, &format!("`{}` (web)", sample::WEB));
    assert_fails(&refused, 3, &format!("`{}` (", sample::STANDBY));
    mark(sample::STANDBY, sample::WEB);
    assert_eq!(laptop.json(&format!("run --plan {plan}"), "")["outcome"], "done");
}

//! Tags in place of ids, `--var`, and names beside ids.

use serde_json::{Value, json};
use stepback_sandbox::sample;

use crate::Laptop;

const FILE: &str = "examples/failover-by-name.yaml";

#[test]
fn a_service_fails_over_by_name_and_every_line_shows_names() {
    let commands = [
        ("plan examples/failover-by-name.yaml --var service=apo", ""),
        ("plan examples/failover-by-name.yaml --var sevrice=api", ""),
        ("plan -", "workflow: eip-release\nvars: { a: b }\naddress: { tags: { Name: ${vars.a} } }"),
        ("plan examples/failover-by-name.yaml", ""),
        ("run examples/failover-by-name.yaml --id moved --lag 0s", ""),
        ("why api-standby", ""),
        ("undo moved --id back --lag 0s", ""),
    ];
    Laptop::new().snapshot("names", &commands);
}

#[test]
fn names_are_also_in_the_timeline_the_history_and_the_settings_of_batch() {
    let laptop = Laptop::new();
    assert_eq!(laptop.run(&format!("run {FILE} --id moved"), "").status, 0);
    let page = laptop.run("show moved --html", "").stdout;
    let (_, timeline) = page.split_once("<h2>Timeline").expect("a timeline");
    assert!(timeline.contains("(api-standby)"), "{timeline}");
    let history = laptop.run("why 203.0.113.10", "").stdout;
    assert!(history.contains(&format!("(api) -> `{}` (api-standby)", sample::STANDBY)), "{history}");

    let request = "{ workflow: batch-replace, compute_environment: etl, set: { subnets: { tags: { Name: app-a } } } }";
    let (plan, a, b) = (laptop.run("plan -", request).stdout, sample::APP_A, sample::APP_B);
    assert!(plan.contains(&format!(r#"subnets: ["{a} (app-a)","{b} (app-b)"] -> ["{a} (app-a)"]"#)), "{plan}");
}

#[test]
fn a_saved_plan_that_is_given_as_a_request_is_pointed_to_its_flag() {
    let ran = Laptop::new().run("run -", r#"{ "stepback_plan_format": 1, "checksum": "", "contents": {} }"#);
    assert!(ran.status == 2 && ran.stderr.contains("`run --plan FILE`"), "{}", ran.stderr);
}

#[test]
fn awkward_text_in_a_tag_or_a_variable_stays_text() {
    let (laptop, service) = (Laptop::new(), "<script>*\\`${vars.service}\u{9b}31m\n\u{202e}{%$x%}");
    laptop.edit(|account| {
        let standby = format!("{service}-standby");
        for (id, name) in [(sample::API, service), (sample::API_ADDRESS, service), (sample::STANDBY, &standby)] {
            account.resources_mut().tags_mut(id).expect("a resource").insert("Name".into(), name.into());
        }
    });
    let ran = laptop.run(&format!("run {FILE} --id odd --var service={service}"), "");
    let page = laptop.run("show odd --html", "").stdout;
    assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
    for text in [&ran.stdout, &ran.stderr] {
        assert!(text.contains(r"(<script>*\\u{60}${vars.service}\u{9b}31m\n\u{202e}{%$x%}-standby)"), "{text}");
        assert!(!text.contains(['\u{9b}', '\u{202e}']), "{text}");
    }
    assert!(page.contains("(&lt;script&gt;*") && !page.contains("<script>") && !page.contains('\u{9b}'));
    assert_eq!(laptop.json("show odd", "")["names"][sample::API], service);
}

#[test]
fn an_escape_character_in_a_tag_is_found_and_stays_text() {
    let laptop = Laptop::new();
    laptop.edit(|account| {
        account.resources_mut().tags_mut(sample::WEB).expect("a resource").insert("Name".into(), "a\u{1b}[2J".into());
    });
    let request = r#"{ "workflow": "eip-attach", "name": "web", "target": { "tags": { "Name": "a\u001b[2J" } } }"#;
    let ran = laptop.run("plan -", request);
    assert!(ran.status == 0 && ran.stdout.contains(r"(a\u{1b}[2J)"), "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn a_rehearsal_finds_the_tags_on_a_copy_of_the_account() {
    let laptop = Laptop::new();
    let server = laptop.serve("--lag 0s");
    let mut command =
        laptop.command(&format!("rehearse {FILE} --only lag=0s --json --engine direct --region us-east-1"));
    let output = command.args(["--var", "service=api"]).env("AWS_ENDPOINT_URL", &server.url).output().expect("it ends");
    let found: Value = serde_json::from_slice(&output.stdout).expect("JSON");
    assert_eq!(
        (output.status.code(), &found["result"]["outputs"]["target"]),
        (Some(0), &json!(sample::STANDBY)),
        "{found}"
    );
}

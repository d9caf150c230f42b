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

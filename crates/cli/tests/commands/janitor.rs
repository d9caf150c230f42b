//! The janitor's report, as a person sees it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use stepback_sandbox::resources::Address;

use crate::Laptop;

const SWEEP: &str = "{workflow: janitor, mode: delete, grace: 0s}";
const PAST: &str = "2020-01-01";

/// With an idle address for each expiry.
fn laptop_with(expiries: &[&str]) -> Laptop {
    let laptop = Laptop::new();
    laptop.edit(|account| {
        for (number, expiry) in expiries.iter().enumerate() {
            let tags = [("ExpiresBy".to_owned(), expiry.to_string())].into();
            let address = Address { ip: format!("192.0.2.{number}"), tags, ..Address::default() };
            account.resources_mut().addresses.insert(format!("eipalloc-0e{number:015}"), address);
        }
    });
    laptop
}

#[test]
fn a_plan_and_a_run_show_a_table_for_each_verdict() {
    let laptop = laptop_with(&[PAST, PAST, PAST, "never", "01/02/2020"]);
    let two = "{workflow: janitor, mode: delete, grace: 0s, max_deletions: 2}";
    let commands = [
        ("plan examples/janitor.yaml", ""),
        ("run - --id notice", "{workflow: janitor, mode: delete}"),
        ("plan -", two),
        ("run - --id sweep --fault ec2:ReleaseAddress:deny@1", two),
    ];
    laptop.snapshot("janitor", &commands);
    // Of its two deletions, one was denied.
    assert_eq!(laptop.json("check sweep", "")["in_place"].as_array().map(Vec::len), Some(1));
}

#[test]
fn show_has_every_row_and_a_run_cuts_only_the_kept() {
    let laptop = laptop_with(&[[PAST; 15].as_slice(), &["<b>"; 60]].concat());
    let rows = |text: &str, reason: &str| text.lines().filter(|line| line.contains(reason)).count();
    let ran = laptop.run("run examples/janitor.yaml --id look", "").stdout;
    assert_eq!(rows(&ran, "It expired at"), 15);
    assert!(
        ran.contains("although idle (61):") && ran.contains("and 21 more, which `stepback show look` lists"),
        "{ran}"
    );
    assert!(ran.contains("Monthly cost to be saved: $54.75"), "{ran}");
    assert_eq!(rows(&laptop.run("show look", "").stdout, "It has an `ExpiresBy` that"), 60);

    let kept = |line| laptop.json(line, "")["outputs"]["kept"].as_array().map(Vec::len);
    assert_eq!((kept("run examples/janitor.yaml --id look"), kept("show look")), (Some(10), Some(65)));
    let page = laptop.run("show look --html", "").stdout;
    assert_eq!(page.matches("<td>address</td>").count(), 77);
    assert!(page.contains("<code>&lt;b&gt;</code>") && !page.contains("Outputs"), "{page}");
}

#[test]
fn with_nothing_due_the_plan_that_was_seen_still_runs() {
    let laptop = laptop_with(&[]);
    let digest = laptop.json("plan -", SWEEP)["plan_digest"].as_str().unwrap().to_owned();
    assert_eq!(laptop.json(&format!("run - --expect-plan {digest}"), SWEEP)["outcome"], "unchanged");
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

#[test]
fn stopping_a_run_is_a_success_that_says_what_remains() {
    let laptop = laptop_with(&[PAST; 200]);
    let mut serve = laptop.command("sandbox serve --port 0 --json");
    let mut server = Server(serve.stdout(Stdio::piped()).spawn().unwrap());
    let greeting = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let url = serde_json::from_str::<Value>(&greeting).unwrap()["endpoint_url"].as_str().unwrap().to_owned();
    let served = |line: &str| {
        let mut command = laptop.command(&format!("{line} --engine stepfunctions --region us-east-1 --yes --json"));
        let output = command.env("AWS_ENDPOINT_URL", &url).output().unwrap();
        (output.status.code(), serde_json::from_slice::<Value>(&output.stdout).unwrap_or_default())
    };
    let request = laptop.0.path().join("sweep.yaml");
    std::fs::write(&request, SWEEP.replace('}', ", max_deletions: 200}")).unwrap();
    assert_eq!(served(&format!("run {} --id sweep --detach", request.display())).0, Some(0));
    assert!((0..1000).any(|_| served("list").1.as_array().is_some_and(|changes| changes.len() > 1)));

    let (status, result) = served("stop sweep");
    assert_eq!((status, &result["outcome"]), (Some(0), &json!("done")), "{result:#}");
    assert!(result["warnings"][0].as_str().unwrap().starts_with("This run was stopped"), "{result:#}");
}

#[test]
fn csv_has_every_row_as_text_and_says_on_standard_error_what_it_lacks() {
    let laptop = laptop_with(&["never"; 50]);
    laptop.edit(|account| {
        let tags = [("ExpiresBy", PAST), ("Name", "=cmd(\"a\")"), ("Owner", "ana,\nbo")];
        let tags = tags.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        account.resources_mut().tagged_elsewhere.insert("arn:aws:s3:::scratch".into(), tags);
    });
    let ran = laptop.run("run examples/janitor.yaml --id look --format csv --fault tag:GetTagKeys:deny", "");
    assert!(ran.stderr.contains("warning: The list of overdue resources is incomplete"), "{}", ran.stderr);
    assert_eq!(laptop.run("show look --format csv", "").stdout, ran.stdout);
    let lines: Vec<&str> = ran.stdout.lines().collect();
    assert_eq!(lines.len(), 57);
    assert!(
        lines[1].starts_with(r#""overdue","s3","scratch","'=cmd(""a"")","ana,\nbo","","false","","It"#),
        "{lines:?}"
    );
    assert!(lines[56].contains(r#""192.0.2.49","true","3.65","It never expires""#), "{lines:?}");

    let planned = laptop.run("plan examples/janitor.yaml --format csv", "");
    assert!(planned.stderr.contains("The table lacks 45 rows"), "{}", planned.stderr);
    let other = laptop.run("run examples/eip-attach.yaml --id web --format csv", "");
    assert_eq!((other.status, laptop.run("show web", "").status), (2, 3));
}

#[test]
fn awkward_text_in_a_tag_stays_text_in_each_form_of_the_report() {
    let (laptop, awkward) = (laptop_with(&[PAST]), "=1<script>\u{1b}[31m\n\u{202e}");
    laptop.edit(|account| {
        let tags = [("ExpiresBy", PAST), ("Name", awkward), ("Owner", awkward), ("stepback:protect", awkward)];
        let tags = tags.map(|(key, value)| (key.to_owned(), value.to_owned()));
        let all = account.resources_mut();
        all.tags_mut("eipalloc-0e000000000000000").expect("the address").extend(tags.clone());
        all.tagged_elsewhere.insert("arn:aws:s3:::scratch".into(), tags.into());
    });
    let text = laptop.run("run examples/janitor.yaml --id look", "").stdout;
    let [table, page] = ["--format csv", "--html"].map(|form| laptop.run(&format!("show look {form}"), "").stdout);
    // The address and the bucket each have a name and an owner.
    let escaped = r"=1<script>\u{1b}[31m\n\u{202e}";
    assert_eq!(text.matches(&format!("  {escaped}")).count(), 4, "{text}");
    assert_eq!(table.matches(&format!("\"'{escaped}\"")).count(), 4, "{table}");
    assert_eq!(page.matches("<td>=1&lt;script&gt;").count(), 4, "{page}");
    assert!(!page.contains("<script"), "{page}");
    assert!(![text, table, page].concat().contains(['\u{1b}', '\u{202e}']));
}

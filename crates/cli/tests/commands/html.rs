//! `show --html`.

use serde_json::json;

use crate::{ATTACH, EGRESS, Laptop};

const DENY_RECORD: &str = "--fault route53:ChangeResourceRecordSets:deny";

fn page(laptop: &Laptop, id: &str) -> String {
    let ran = laptop.run(&format!("show {id} --html"), "");
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    ran.stdout
}

/// The timeline's steps and undos, each as its word and its state.
fn writes(page: &str) -> Vec<String> {
    let after = |row: &str, mark: &str| Some(row.split_once(mark)?.1.split_once('<')?.0.to_owned());
    let row = |row| Some(format!("{} {}", after(row, "\"word\">")?, after(row, "\"faint\">")?));
    page.split("<li ").filter_map(row).filter(|row| !row.starts_with("ran ") && !row.starts_with("waited ")).collect()
}

#[test]
fn a_timeline_shows_retries_undos_and_the_resumption() {
    let laptop = Laptop::new();
    let faults = format!("--fault ec2:AssociateAddress:throttle@1 {DENY_RECORD} --fault ec2:ReleaseAddress:deny");
    assert_eq!(laptop.run(&format!("run - --id web --lag 0s {faults}"), ATTACH).status, 5);
    let mut expected = vec![
        "did AllocateAddress",
        "did AssociateAddress",
        "failed SetRecord",
        "undo UndoAssociateAddress",
        "undo failed UndoAllocateAddress",
    ];
    let stuck = page(&laptop, "web");
    assert_eq!(writes(&stuck), expected);
    assert!(stuck.contains("Retried:") && stuck.contains("RequestLimitExceeded"), "{stuck}");
    assert!(stuck.contains("Left in the account") && stuck.contains("<code>stepback resume web"), "{stuck}");

    laptop.run("resume web", "");
    expected.push("undo UndoAllocateAddress");
    let resumed = page(&laptop, "web");
    assert_eq!(writes(&resumed), expected);
    assert_eq!(resumed.matches("<h3>Execution").count(), 2);
}

#[test]
fn a_users_step_that_takes_its_time_is_one_step_of_the_timeline() {
    let laptop = Laptop::new();
    let request = "{ workflow: call, state_machine: drain, undo: { state_machine: undrain } }";
    let ran = laptop.run("run - --id own --fault states:StartUserExecution:fail-later@1", request);
    assert!(ran.stderr.contains("undo        Call the state machine `undrain`"), "{}", ran.stderr);
    assert_eq!(writes(&page(&laptop, "own")), ["failed Call", "undo EndCall", "undo UndoCall"]);
    laptop.run("run - --id well", request);
    assert_eq!(writes(&page(&laptop, "well")), ["did Call"]);
}

#[test]
fn steps_side_by_side_stay_apart_and_a_replay_adds_nothing() {
    let laptop = Laptop::new();
    laptop.run("run - --id out", EGRESS);
    let first = page(&laptop, "out");
    assert_eq!(writes(&first).iter().filter(|row| *row == "did CreateNatGateway").count(), 2);
    assert_eq!(first.matches(">AwaitGateway<").count(), 2);
    assert!(first.contains("Looked again") && !first.contains("journal"), "{first}");
    laptop.run("run - --id out", EGRESS);
    assert_eq!(page(&laptop, "out"), first);
}

#[test]
fn a_timer_is_one_wait_and_an_irreversible_step_is_marked() {
    let laptop = Laptop::new();
    laptop.run("run examples/batch-delete.yaml --id etl", "");
    let page = page(&laptop, "etl");
    assert_eq!(page.matches(">AwaitDrain<").count(), 1);
    assert!(page.contains("Irreversible:"), "{page}");
}

#[test]
fn a_timeline_that_cannot_be_saved_is_a_warning_and_the_journal_stands_in() {
    let laptop = Laptop::new();
    let ran = laptop.run("run - --id cut --lag 0s --fault dynamodb:PutItem:deny@5-", ATTACH);
    assert!(ran.stderr.contains("warning: The timeline"), "{}", ran.stderr);
    let open = page(&laptop, "cut");
    assert!(open.contains("There is no history of execution") && open.contains("From the journal"), "{open}");
    assert_eq!(writes(&open)[0], "did AllocateAddress");

    laptop.run("recover", "");
    let recovered = page(&laptop, "cut");
    assert!(recovered.contains("From the journal") && recovered.contains(">WaitForLastWrite<"), "{recovered}");
    assert_eq!(writes(&recovered).last().unwrap(), "undo UndoAllocateAddress");
}

#[test]
fn names_and_tags_stay_text() {
    let (laptop, name) = (Laptop::new(), "<script>alert(\"a\" + 'b')</script>&lt;\u{202e}");
    let tags = json!({ "</pre><img src=x>": name });
    let request = json!({ "workflow": "eip-attach", "name": name, "target": "i-0123456789abcdef0", "tags": tags });
    assert_eq!(laptop.run("run - --id web", &request.to_string()).status, 0);
    let page = page(&laptop, "web");
    assert!(page.contains(r"&lt;script&gt;alert(&quot;a&quot; + 'b')&lt;/script&gt;&amp;lt;\u{202e}"), "{page}");
    assert!(page.contains("&lt;/pre&gt;&lt;img src=x&gt;") && page.contains("default-src 'none'"), "{page}");
    for active in ["<script", "<img", "\u{202e}", "href=", "style=", "url("] {
        assert!(!page.contains(active), "{active} is in {page}");
    }
}

#[test]
fn a_page_goes_to_a_file_or_says_why_not() {
    let laptop = Laptop::new();
    laptop.run("run - --id web", ATTACH);
    let file = laptop.0.path().join("web.html");
    let ran = laptop.run(&format!("show web --html {}", file.display()), "");
    assert_eq!((ran.status, ran.stdout.as_str()), (0, ""));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), page(&laptop, "web"));
    let status = |line| laptop.run(line, "").status;
    assert_eq!(status("show web --html no-such-folder/web.html"), 1);
    assert_eq!((status("show web --html --json"), status("show web --html --terraform")), (2, 2));
    assert_eq!(status("show nothing --html"), 3);
}

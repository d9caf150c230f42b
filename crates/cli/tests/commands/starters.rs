//! `new`.

use crate::Laptop;

#[test]
fn the_request_for_each_workflow_is_valid_and_mentions_each_of_its_fields() {
    let (laptop, workflows) = (Laptop::new(), stepback_statemachines::workflows());
    for entry in workflows.iter() {
        let text = laptop.run(&format!("new {}", entry.name()), "").stdout;
        let request = workflows.request_from_bytes(text.as_bytes());
        assert!(request.as_ref().is_ok_and(|request| request.workflow == entry.name()), "{text}\n{request:?}");
        for field in entry.form.own().fields.iter().filter(|field| field.name != "claim") {
            let start = format!("{}:", field.name);
            assert!(text.lines().any(|line| line.trim_start_matches("# ").starts_with(&start)), "{start}\n{text}");
        }
        assert!(!text.contains("]("), "{text}");
    }
}

#[test]
fn a_new_request_is_printed_with_its_comments_and_can_be_run() {
    let laptop = Laptop::new();
    laptop.snapshot("new", &[("new eip-attach", ""), ("new eip-attach --json", "")]);
    assert_eq!(laptop.json("run -", &laptop.run("new transaction", "").stdout)["outcome"], "done");
}

#[test]
fn a_new_request_offers_no_common_field_that_its_workflow_refuses() {
    let laptop = Laptop::new();
    let (janitor, usual) = (laptop.run("new janitor", "").stdout, laptop.run("new transaction", "").stdout);
    for field in ["allow_managed", "revert_after", "rollback_alarms", "verify"] {
        assert!(usual.contains(field) && !janitor.contains(field), "{field}\n{janitor}");
    }
    assert!(janitor.contains("approval_timeout"), "{janitor}");
}

//! `revert_after`, `keep`, and reverts by `recover`.

use serde_json::Value;

use crate::Laptop;

const MOVE: &str = "workflow: subnet-route\nsubnet_id: subnet-0a000000000000003\n";

/// The sandbox's clock moves on five minutes with each command.
fn move_to(table: &str, more: &str) -> String {
    format!("{MOVE}route_table_id: rtb-0{table}000000000000002\n{more}")
}

#[test]
fn a_change_is_reverted_by_recover_unless_it_is_kept() {
    let request = move_to("a", "revert_after: 8m\n");
    let commands = [
        ("run - --id first", &*request),
        ("recover", ""),
        ("list", ""),
        ("recover", ""),
        ("keep first", ""),
        ("run - --id second", &request),
        ("keep second --reason INC-7", ""),
        ("recover", ""),
        ("show second", ""),
        ("list", ""),
    ];
    Laptop::new().snapshot("temporary", &commands);
}

#[test]
fn a_refused_revert_fails_recover_and_stands_out_in_the_list() {
    let laptop = Laptop::new();
    laptop.json("run - --id first", &move_to("a", "revert_after: 5m\n"));
    laptop.json("run - --id later", &move_to("b", ""));
    let recovered = laptop.run("recover", "");
    assert_eq!(recovered.status, 3);
    assert!(recovered.stdout.contains("next: `stepback undo first --engine sandbox`"), "{}", recovered.stdout);
    assert!(laptop.run("list", "").stdout.contains("NOT REVERTED: see revert-first-"));
    assert_eq!(laptop.run("recover", "").status, 0);
}

#[test]
fn a_later_command_approves_or_rejects_the_keep_of_an_approved_change() {
    let laptop = Laptop::new();
    laptop.run("run - --id asked", &move_to("a", "revert_after: 2h\napproval: true\n"));
    assert!(laptop.json("approve asked", "")["reverts_at"].is_string());
    for (verb, status) in [("reject", "pending"), ("approve", "kept")] {
        laptop.run("keep asked", "");
        let keep = laptop.json("list --outcome awaiting-approval", "")[0]["id"].as_str().expect("an id").to_owned();
        assert!(laptop.run(&format!("show {keep}"), "").stdout.contains("Keep change `asked` for good"));
        assert_eq!(laptop.json(&format!("{verb} {keep}"), "")["outcome"], "done");
        assert_eq!(laptop.json("list", "")[0]["revert"]["status"], status);
    }
}

#[test]
fn a_rehearsal_runs_the_revert_and_is_not_disturbed_by_a_pending_one() {
    let laptop = Laptop::new();
    let other = "workflow: subnet-route\nsubnet_id: subnet-0b000000000000002\nroute_table_id: rtb-0c000000000000001\n";
    assert_eq!(laptop.json("run -", &format!("{other}revert_after: 1m\n"))["outcome"], "done");
    let ran = laptop.run("rehearse - --seeds 0", &move_to("a", "revert_after: 1m\n"));
    assert_eq!(ran.status, 0, "{}", ran.stdout);
    assert!(ran.stdout.contains("The revert was run once, without faults, and ended `done`"), "{}", ran.stdout);

    let release = "workflow: eip-release\naddress: 203.0.113.11\nrevert_after: 1h\n";
    let rehearsal: Value = laptop.json("rehearse - --seeds 0", release);
    assert!(rehearsal.to_string().contains("NoWayBack"), "{rehearsal}");
}

#[test]
fn doctor_tells_of_a_pending_revert_and_warns_once_it_is_due() {
    let laptop = Laptop::new();
    let line = || laptop.run("doctor", "").stdout.lines().find(|line| line.contains("`temp`")).map(str::to_owned);
    laptop.json("run - --id temp", &move_to("a", "revert_after: 8m\n"));
    let pending = line().expect("a line");
    assert!(pending.starts_with("ok ") && pending.contains("reverts at"), "{pending}");
    for _ in 0..2 {
        laptop.json("run -", &move_to("a", ""));
    }
    let due = line().expect("a line");
    assert!(due.starts_with("warning ") && due.ends_with("`stepback recover --engine sandbox`"), "{due}");
    laptop.json("recover", "");
    assert_eq!(line(), None);
}

//! `check`.

use serde_json::{Value, json};
use stepback_sandbox::sample;

use crate::{ATTACH, EGRESS, Laptop};

const FAILOVER: &str = "run examples/eip-failover.yaml --id failover";

fn verdict(laptop: &Laptop, id: &str) -> (Value, i32) {
    let ran = laptop.run(&format!("check {id} --json"), "");
    (serde_json::from_str::<Value>(&ran.stdout).expect(&ran.stderr)["verdict"].clone(), ran.status)
}

/// The type, the attribute and one more field of each difference.
fn differences(laptop: &Laptop, id: &str, field: &str) -> Value {
    let report = laptop.json(&format!("check {id}"), "");
    let all = report["differences"].as_array().expect("differences").iter();
    all.map(|one| json!([one["type"], one["attribute"], one[field]])).collect()
}

#[test]
fn it_says_where_the_old_value_is_back_and_writes_nothing() {
    let laptop = Laptop::new();
    laptop.run(FAILOVER, "");
    let in_place = laptop.run("check failover", "");
    assert!(in_place.status == 0 && in_place.stdout.starts_with("in-place"), "{}", in_place.stdout);

    let old = sample::account(jiff::Timestamp::now()).resources_mut().addresses.clone();
    laptop.edit(|account| account.resources_mut().addresses = old);
    let saved = || std::fs::read(laptop.0.path().join("sandbox.json")).expect("the sandbox");
    let before = saved();
    let commands = [
        ("check failover", ""),
        ("check failover --format markdown", ""),
        ("check failover --fault ec2:DescribeAddresses:deny", ""),
        ("check nothing", ""),
    ];
    laptop.snapshot("check", &commands);
    assert_eq!(laptop.run("check failover --fault ec2:DescribeAddresses:throttle@1", "").status, 3);
    assert_eq!(saved(), before);
}

#[test]
fn it_reads_records_and_the_routes_of_a_new_table() {
    let laptop = Laptop::new();
    laptop.run("run - --id web", ATTACH);
    let network = laptop.json("run examples/network-create.yaml --id network", "");
    let table = network["outputs"]["route_tables"]["public-a"].as_str().expect("a table").to_owned();
    let zones = sample::account(jiff::Timestamp::now()).resources_mut().hosted_zones.clone();
    laptop.edit(|account| {
        account.resources_mut().hosted_zones = zones;
        account.resources_mut().route_tables.get_mut(&table).expect("the table").routes.remove("0.0.0.0/0");
    });
    assert_eq!(differences(&laptop, "web", "is_old_value_back"), json!([["record", "value", true]]));
    assert_eq!(differences(&laptop, "network", "now"), json!([["route-table", "route", null]]));
}

#[test]
fn it_names_the_later_change_or_the_undo_that_has_replaced_a_value() {
    let laptop = Laptop::new();
    laptop.run(FAILOVER, "");
    let onward =
        format!("{{workflow: eip-attach, address: {}, from: any, target: {}}}", sample::API_ADDRESS, sample::WEB);
    laptop.run("run - --id onward", &onward);
    assert_eq!(verdict(&laptop, "failover"), (json!("drifted"), 3));
    assert_eq!(differences(&laptop, "failover", "changed_by"), json!([["address", "holder", "onward"]]));

    laptop.run("undo onward --id back", "");
    assert_eq!(verdict(&laptop, "onward"), (json!("undone"), 3));
    assert_eq!(differences(&laptop, "onward", "changed_by"), json!([["address", "holder", "back"]]));
    for id in ["back", "failover"] {
        assert_eq!(verdict(&laptop, id), (json!("in-place"), 0), "{id}");
    }
}

#[test]
fn a_change_that_set_nothing_has_nothing_to_compare_and_a_stuck_one_what_it_left() {
    let laptop = Laptop::new();
    let deny = "--fault ec2:AssociateAddress:deny";
    laptop.run("run - --id refused", &format!("{ATTACH}expect_plan: other"));
    laptop.run(&format!("run - --id back {deny}"), ATTACH);
    laptop.run("run - --id egress", EGRESS);
    laptop.run("run - --id again", EGRESS);
    laptop.run(&format!("run - --id stuck {deny} --fault ec2:ReleaseAddress:deny"), ATTACH);
    for (id, word, status) in
        [("refused", "not-made", 3), ("back", "not-made", 3), ("again", "nothing-to-check", 0), ("stuck", "halfway", 3)]
    {
        assert_eq!(verdict(&laptop, id), (json!(word), status), "{id}");
    }
    assert_eq!(laptop.json("check stuck", "")["in_place"][0]["type"], "address");
    laptop.run("run examples/eip-failover.yaml --id open --fault dynamodb:PutItem:deny@2-", "");
    assert!(laptop.run("check open", "").stderr.contains("has not ended"));
}

#[test]
fn a_transaction_is_checked_as_a_whole_and_so_is_its_undo() {
    let laptop = Laptop::new();
    let step = |name: &str, target: &str| json!({ "step": name, "workflow": "eip-attach", "address": sample::API_ADDRESS, "from": "any", "target": target });
    let steps = [step("there", sample::STANDBY), step("onward", sample::WEB)];
    let request = json!({ "workflow": "transaction", "steps": steps });
    assert_eq!(laptop.json("run - --id both", &request.to_string())["outcome"], "done");
    assert_eq!(verdict(&laptop, "both"), (json!("in-place"), 0));

    assert_eq!(laptop.json("undo both --id back", "")["outcome"], "done");
    assert_eq!(differences(&laptop, "both", "changed_by"), json!([["address", "holder", "back"]]));
    assert_eq!(verdict(&laptop, "back"), (json!("in-place"), 0));
}

#[test]
fn a_stack_that_is_gone_has_taken_its_entries_along() {
    let laptop = Laptop::new();
    laptop.run("run examples/env-join.yaml --id join", "");
    laptop.edit(|account| account.resources_mut().stacks.clear());
    let found = differences(&laptop, "join", "is_gone");
    assert_eq!(found[0], json!(["workload", "listing", true]), "{found}");
}

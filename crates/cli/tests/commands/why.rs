//! `why`.

use std::time::Duration;

use serde_json::{Value, json};
use stepback_sandbox::{Caller, Conditions, Sandbox, sample};

use crate::{ATTACH, Laptop};

/// Each change as its id, its status and its roles.
fn changes(resource: &Value) -> Vec<String> {
    let line = |change: &Value| format!("{} {} {}", change["id"], change["status"], change["roles"]).replace('"', "");
    resource["changes"].as_array().expect("changes").iter().map(line).collect()
}

fn only(laptop: &Laptop, query: &str) -> Value {
    let answer = laptop.json(&format!("why {query}"), "");
    assert_eq!((&answer["schema"], answer["resources"].as_array().map(Vec::len)), (&json!(1), Some(1)), "{answer:#}");
    answer["resources"][0].clone()
}

/// Makes calls to EC2 as somebody else, and lets CloudTrail catch up.
fn meddle(laptop: &Laptop, session: &str, calls: &[(&str, &[(&str, &str)])]) {
    laptop.edit(|account| {
        let (mut sandbox, mut now) = (Sandbox::new(account.clone(), Conditions::default()), account.clock);
        let caller = Caller { role: "cleanup".into(), session: session.into(), policy: None };
        for (action, params) in calls {
            now += Duration::from_secs(1);
            drop(sandbox.call(now, &caller, "ec2", action, params));
        }
        *account = sandbox.account(now + Duration::from_secs(600)).clone();
    });
}

#[test]
fn an_address_is_found_by_any_of_its_names_while_it_exists_and_after() {
    let laptop = Laptop::new();
    // The sample's instance is named `web` too.
    laptop.edit(|account| account.resources_mut().tags_mut(sample::WEB).unwrap().clear());
    let made = laptop.json("run - --id web", &format!("{ATTACH}expires: 2099-01-31"))["outputs"].clone();
    let (id, ip) = (made["allocation_id"].as_str().unwrap(), made["public_ip"].as_str().unwrap());
    for query in [id, &id.to_uppercase(), ip, "web"] {
        let address = only(&laptop, query);
        assert_eq!((&address["id"], &address["exists"]), (&json!(id), &json!(true)), "{query}");
        assert_eq!(address["expires_at"], "2099-01-31T23:59:59Z");
        assert_eq!(address["made_by"], json!({ "change": "web", "step": "AllocateAddress" }));
        assert_eq!(changes(&address), ["web done [made]"]);
    }
    assert_eq!(changes(&only(&laptop, sample::WEB)), ["web done [relies_on]"]);

    laptop.run("undo web --id back", "");
    for query in [id, ip, "web", "WWW.example.com."] {
        assert_eq!(changes(&only(&laptop, query)), ["web done [made]", "back done [deleted]"], "{query}");
    }
    assert_eq!(only(&laptop, ip)["exists"], false);
    assert_eq!(only(&laptop, sample::IDLE_IP)["id"], sample::IDLE_ADDRESS);
}

#[test]
fn changes_that_rolled_back_are_stuck_or_still_open_are_listed() {
    let laptop = Laptop::new();
    laptop.run("run - --id first --fault route53:ChangeResourceRecordSets:deny", ATTACH);
    laptop.run("run - --id cut --lag 0s --fault dynamodb:PutItem:deny@5-", ATTACH);
    let found = laptop.json("why web", "")["resources"].clone();
    assert_eq!(changes(&found[0]), ["first rolled-back [made,deleted]"]);
    assert_eq!(changes(&found[1]), ["cut running [made,locked]"]);

    let deny = "--fault ec2:AssociateRouteTable:deny --fault ec2:DeleteSubnet:deny";
    laptop.run(&format!("run examples/network-create.yaml --id lab {deny}"), "");
    assert_eq!(changes(&only(&laptop, "staging")), ["lab stuck [made,locked]"]);
}

#[test]
fn what_others_did_is_listed_and_what_stepback_did_is_counted() {
    let laptop = Laptop::new();
    let made = laptop.json("run examples/network-create.yaml --id lab", "")["outputs"].clone();
    let (vpc, subnet) = (made["vpc_id"].as_str().unwrap(), made["subnets"]["private-a"].as_str().unwrap());
    meddle(&laptop, "night\u{1b}[2J", &[("DeleteVpc", &[("VpcId", vpc)]), ("DeleteSubnet", &[("SubnetId", subnet)])]);
    let gone = only(&laptop, subnet);
    assert_eq!((&gone["exists"], &gone["cloudtrail"]["own_calls"]), (&json!(false), &json!(2)));
    assert_eq!(gone["cloudtrail"]["events"][0]["action"], "DeleteSubnet");
    let commands = [
        ("why private-a", ""),
        ("why staging", ""),
        ("why staging --fault cloudtrail:LookupEvents:deny --fault ec2:DescribeVpcs:deny", ""),
        ("why vpc-0123456789abcdef0", ""),
        ("why ", ""),
    ];
    laptop.snapshot("why", &commands);
}

#[test]
fn cloudtrail_is_read_page_by_page_and_without_a_ledger_the_tags_name_the_maker() {
    let laptop = Laptop::new();
    let id = laptop.json("run - --id web", ATTACH)["outputs"]["allocation_id"].as_str().unwrap().to_owned();
    let params = [("ResourceId.1", id.as_str()), ("Tag.1.Key", "seen"), ("Tag.1.Value", "yes")];
    meddle(&laptop, "tagger", &[("CreateTags", params.as_slice()); 170]);
    // A call that came too fast would be retried, and meet this fault.
    let answer = laptop.json(&format!("why {id} --fault dynamodb:*:deny --fault cloudtrail:LookupEvents:deny@5-"), "");
    let address = &answer["resources"][0];
    assert_eq!(address["cloudtrail"]["events"].as_array().map(Vec::len), Some(170), "{}", answer["warnings"]);
    assert_eq!((changes(address).len(), &address["made_by"]["change"]), (0, &json!("web")));
    assert!(answer["warnings"][0].as_str().unwrap().starts_with("The ledger could not be read"));
}

#[test]
fn an_environment_is_found_by_its_arn_and_with_its_successor_by_its_name() {
    let laptop = Laptop::new();
    let request =
        "{workflow: batch-replace, compute_environment: etl, set: {security_group_ids: [sg-0c000000000000002]}}";
    assert_eq!(laptop.run("run - --id swap", request).status, 0);
    let old = only(&laptop, "arn:aws:batch:us-east-1:123456789012:compute-environment/etl");
    assert_eq!((changes(&old), &old["exists"]), (vec!["swap done [deleted]".to_owned()], &json!(false)));
    let both = laptop.json("why etl", "")["resources"].clone();
    let new = both.as_array().unwrap().iter().find(|one| one["exists"] == true).unwrap();
    assert_eq!(changes(new), ["swap done [made]"]);
    assert_eq!(changes(&only(&laptop, sample::QUEUE)), ["swap done [altered]"]);
}

#[test]
fn an_announcement_stands_until_the_expiry_is_changed_or_the_janitor_deletes() {
    let (laptop, id) = (Laptop::new(), sample::IDLE_ADDRESS);
    let expire = |date: &str| {
        laptop.edit(|account| {
            account.resources_mut().tags_mut(id).unwrap().insert("expiresby".into(), date.into());
        });
    };
    expire("2020-01-01");
    laptop.run("run -", "{workflow: janitor, mode: delete}");
    assert!(laptop.run(&format!("why {id}"), "").stdout.contains("The janitor announced its deletion"));
    expire("2020-02-02");
    assert_eq!(only(&laptop, id)["announced_at"], Value::Null);
    laptop.run("run -", "{workflow: janitor, mode: delete, grace: 0s}");
    assert_eq!(only(&laptop, sample::IDLE_IP)["changes"][0]["by_janitor"], true);
}

#[test]
fn any_text_gets_an_answer() {
    let laptop = Laptop::new();
    for query in ["arn:", "arn:a/", "vpc-", "*", "é\u{202e}", "0.0.0.0", "eni-0fffffffffffffff0", &"a".repeat(512)] {
        let ran = laptop.run(&format!("why {query}"), "");
        assert!(ran.status == 0 && ran.stdout.starts_with("Nothing is known of"), "{}{}", ran.stdout, ran.stderr);
        assert!(!ran.stdout.contains('\u{202e}') && !ran.stdout.contains("Warnings"), "{}", ran.stdout);
    }
    assert_eq!(laptop.run(&format!("why {}", "a".repeat(513)), "").status, 2);
}

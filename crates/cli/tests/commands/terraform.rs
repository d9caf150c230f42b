//! `show --terraform`.

use crate::{ATTACH, Laptop};

#[test]
fn imports_cover_what_a_change_created_while_it_stands() {
    let laptop = Laptop::new();
    let ids = |change: &str| {
        let file = laptop.run(&format!("show {change} --terraform"), "").stdout;
        let types = file.lines().filter_map(|line| line.strip_prefix("  to = ")?.split('.').next());
        let ids = file.lines().filter_map(|line| line.strip_prefix("  id = "));
        types.zip(ids).map(|(kind, id)| format!("{kind} {}", id.trim_matches('"'))).collect::<Vec<_>>()
    };
    // One is on the main table and one on a shared table, so each gets a table of its own.
    let subnets = "subnet_ids: [subnet-0a000000000000003, subnet-0b000000000000003]";
    let outputs = laptop.json("run - --id out", &format!("workflow: egress-enable\n{subnets}"))["outputs"].take();
    let mut expected = vec![format!("aws_nat_gateway {}", outputs["gateways"]["us-east-1a"].as_str().unwrap())];
    for (subnet, table) in outputs["route_tables"].as_object().unwrap() {
        let table = table.as_str().unwrap();
        expected.push(format!("aws_route_table {table}"));
        expected.push(format!("aws_route {table}_0.0.0.0/0"));
        expected.push(format!("aws_route_table_association {subnet}/{table}"));
    }
    let imports = ids("out");
    assert!(expected.len() == 7 && expected.iter().all(|import| imports.contains(import)), "{imports:?}");

    laptop.run("run -", &format!("workflow: egress-disable\n{subnets}"));
    let kept = ids("out");
    assert!(!kept.iter().any(|import| import.starts_with("aws_nat_gateway ") || import.ends_with("/0")), "{kept:?}");
    assert_eq!(kept.iter().filter(|import| import.starts_with("aws_eip ")).count(), 2);

    let successor =
        laptop.json("run examples/batch-replace.yaml --id etl", "")["outputs"]["compute_environment"].take();
    assert_eq!(ids("etl"), [format!("aws_batch_compute_environment {}", successor.as_str().unwrap())]);
}

#[test]
fn an_undone_or_rolled_back_change_has_no_imports() {
    let laptop = Laptop::new();
    let deny_record = "--fault route53:ChangeResourceRecordSets:deny";
    laptop.run("run - --id web", ATTACH);
    let file = laptop.run("show web --terraform", "").stdout;
    assert!(file.contains("  to = aws_route53_record.www_example_com\n  id = \"Z"), "{file}");
    assert!(file.contains("_www.example.com_A\"") && file.contains("aws_eip_association"), "{file}");

    laptop.run("undo web --id back", "");
    laptop.run(&format!("run - --id failed {deny_record}"), ATTACH);
    for (id, reason) in [("web", "undone, by `back`"), ("back", "undo of `web`"), ("failed", "rolled back")] {
        let ran = laptop.run(&format!("show {id} --terraform"), "");
        assert!(ran.status == 0 && ran.stdout.is_empty() && ran.stderr.contains(reason), "{}", ran.stderr);
    }

    laptop.run(&format!("run - --id stuck {deny_record} --fault ec2:ReleaseAddress:deny"), ATTACH);
    let file = laptop.run("show stuck --terraform", "").stdout;
    assert!(file.contains("# The change is stuck") && file.contains("to = aws_eip."), "{file}");
    assert_eq!(file.matches("import {").count(), 1);
}

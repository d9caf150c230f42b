//! What a request may look like, and what is said when it is wrong.

use serde_json::json;
use stepback_model::request::LONGEST_FILE_BYTES;
use stepback_statemachines::workflows;

use crate::planning::request;

const ATTACH: &str = "workflow: eip-attach\nname: web\ntarget: i-0123456789abcdef0\n";

/// Each problem as `message | hint`.
fn problems(bytes: impl AsRef<[u8]>) -> Vec<String> {
    let problems = workflows().request_from_bytes(bytes.as_ref()).expect_err("an invalid request");
    assert!(problems.iter().all(|problem| problem.code == "InvalidRequest"));
    problems.iter().map(|problem| format!("{} | {}", problem.message, problem.hint)).collect()
}

#[track_caller]
fn assert_one_problem(bytes: impl AsRef<[u8]>, words: &str) {
    let problems = problems(bytes);
    assert!(matches!(&problems[..], [only] if only.contains(words)), "{problems:?} should be only `{words}`");
}

fn attach(more: &str) -> String {
    format!("{ATTACH}{more}")
}

#[test]
fn an_error_names_the_field_the_value_and_the_fix() {
    assert_eq!(
        problems("workflow: eip-attach\nname: web\ntarget: i-123"),
        [
            "`target` cannot be `i-123` | Write the id of an instance or a network interface: `i-` or `eni-` and 8 or 17 hexadecimal digits"
        ]
    );
    let by_name = problems("workflow: eip-attach\nname: web\ntarget: api-standby");
    assert!(by_name[0].ends_with("To find it by its name, write `{ tags: { Name: NAME } }`"), "{by_name:?}");
    assert_eq!(
        problems(attach("dns: { hosted_zone: example.com, record: www }")),
        ["`dns.record` cannot be `www` | Write the record's full name, which ends in `.example.com`"]
    );
    assert_eq!(
        problems("workflow: egress-disable\nsubnet_ids: [subnet-0000000a, vpc-0000000a]"),
        [
            "`subnet_ids[1]` cannot be `vpc-0000000a` | Write the id of a subnet: `subnet-` and 8 or 17 hexadecimal digits"
        ]
    );
}

#[test]
fn every_problem_is_given_at_once_and_misspelt_fields_come_first() {
    assert_eq!(
        problems("workflow: eip-attach\ntimeout: 10\nname: web\ntraget: i-0123456789abcdef0"),
        [
            "Unknown field `traget` | Did you mean `target`?",
            "`target` is missing | Add it, as in `target: i-0123456789abcdef0`",
            "`timeout` cannot be `10` | Write a duration with its unit, such as `30s`, `10m`, `4h` or `7d`",
        ]
    );
}

#[test]
fn the_nearest_name_is_suggested() {
    for (text, words) in [
        (attach("planOnly: true"), "Unknown field `planOnly` | Did you mean `plan_only`?"),
        (attach("dns: { hosted_zone: a.com, record: a.com, TTL: 5 }"), "`dns.TTL` | Did you mean `ttl`?"),
        (attach("on_failure: rolback"), "Did you mean `rollback`?"),
        (attach("zzz: 1"), "Remove it. The fields here are `workflow`, `target`, `private_ip`, `name`, "),
        ("workflow: eip-atach".into(), "Did you mean `eip-attach`?"),
    ] {
        assert_one_problem(text, words);
    }
    assert_eq!(problems("workflo: eip-attach")[0], "Unknown field `workflo` | Did you mean `workflow`?");
}

#[test]
fn values_that_make_no_sense_are_refused() {
    for (more, words) in [
        ("address: 203.0.113.7", "Both `name` and `address`"),
        ("from: nobody", "or write `any`"),
        ("dns: example.com", "`dns` cannot be `example.com` | Write fields"),
        ("dns: { hosted_zone: a.com, record: a.com, ttl: -1 }", "`dns.ttl` cannot be `-1`"),
        ("dns: { hosted_zone: a.com, record: a.com, ttl: 604801 }", "from 0 to 604800"),
        ("dns: { hosted_zone: a.com, record: nota.com }", "ends in `.a.com`"),
        ("id: a b", "`id` cannot be `a b`"),
        ("id: ''", "`id` cannot be empty"),
        ("id: [a]", "Write a single value"),
        ("account: 1234", "12 digits"),
        ("region: us-east-1a", "such as `us-east-1`"),
        ("plan_only: maybe", "`true` or `false`"),
        ("timeout: 0s", "at least `1s`"),
        ("settle: 6m", "at most `5m`"),
        ("expires: 2031-02-30", "`expires` cannot be `2031-02-30`"),
        ("tags: [a]", "keys with their values"),
        ("tags: { 'aws:a': b }", "reserved"),
        ("tags: { 'stepback:change': b }", "reserved"),
        ("tags: { ExpiresBy: b }", "`expires` instead"),
        ("approval: perhaps", "`approval`"),
        ("rollback_alarms: {names: ['arn:aws:cloudwatch:eu-west-1:123456789012:alarm:a']}", "an alarm in this region"),
        ("rollback_alarms: [a]", "`rollback_alarms`"),
    ] {
        assert_one_problem(attach(more), words);
    }
    let enable = |more: &str| format!("workflow: egress-enable\n{more}");
    assert_one_problem(enable(""), "`subnet_ids` is missing");
    assert_one_problem(enable("subnet_ids: []"), "`subnet_ids` is empty");
    assert_one_problem(enable("subnet_ids: subnet-0000000a\npublic_subnet_ids: subnet-0000000a"), "is in both");
    assert_one_problem(enable(&format!("subnet_ids: [{}]", "subnet-0000000a,".repeat(33))), "the limit is 32");
    assert_one_problem("workflow: eip-release", "`name` or `address` is missing");
}

#[test]
fn a_message_cannot_carry_control_characters_to_the_terminal() {
    assert_one_problem(attach(r#"id: "a\e[2J\nb""#), r"`id` cannot be `a\u{1b}[2J\nb`");
    assert_one_problem(attach(r#""z\ez": 1"#), r"Unknown field `z\u{1b}z`");
}

#[test]
fn duplicate_keys_are_errors_in_yaml_and_json() {
    assert_eq!(problems(attach("name: other")), ["Line 4: duplicate key `name` | Keep one of the two"]);
    assert_one_problem(r#"{"workflow": "eip-release", "name": "a", "name": "b"}"#, "duplicate key `name`");
    assert_one_problem(attach("tags: { a: 1, 'a ': 2 }"), "duplicate key `a `");
}

#[test]
fn what_is_not_one_request_is_refused() {
    for (text, words) in [
        ("", "is empty"),
        ("# nothing\n", "is empty"),
        ("- a", "not a set of fields"),
        ("{\"workflow\": ", "Write the request as JSON or YAML"),
        ("a: 1\n---\na: 2", "a second document"),
        ("target: !Ref Instance", "the YAML tag `!Ref`"),
        ("target: {{ instance }}", "template placeholder"),
        ("a: &a [*a]", "refers to itself"),
        ("workflow: eip-release\nname: a\n\0plan_only: true", "not text"),
    ] {
        assert_one_problem(text, words);
    }
    assert_one_problem(b"name: caf\xe9", "Save the file as UTF-8");
}

#[test]
fn any_usual_encoding_reads_the_same() {
    let text = attach("tags: { team: é😀 }\n");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for bytes in [
        windows.clone().into_bytes(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        utf16(&text, u16::to_le_bytes),
        utf16(&text, u16::to_be_bytes),
        format!("---\n{text}---\n").into_bytes(),
    ] {
        assert_eq!(workflows().request_from_bytes(&bytes), Ok(request(&text)));
    }
}

#[test]
fn any_layout_of_json_reads_the_same() {
    let expected = request(&attach(
        "tags: { team: é😀/\\ud83d }\nplan_only: true\ndns: { hosted_zone: a.com, record: a.com, ttl: 5 }",
    ));
    let compact = r#"{"workflow":"eip-attach","name":"web","target":"i-0123456789abcdef0","expires":null,"plan_only":true,"dns":{"hosted_zone":"a.com","record":"a.com","ttl":5},"tags":{"team":"\u00e9\ud83d\ude00\/\\ud83d"}}"#;
    for (colon, comma) in [(":", ","), (":\t", ",\n\t"), (":  ", ",\r\n    "), ("\n:\n", "\n,")] {
        let text = compact.replace(':', colon).replace(',', comma);
        assert_eq!(workflows().request_from_bytes(text.as_bytes()).as_ref(), Ok(&expected), "{text}");
    }
}

#[test]
fn harmless_differences_in_values_are_forgiven() {
    let dns =
        |zone: &str, record: &str, ttl: &str| format!("dns: {{ hosted_zone: {zone}, record: {record}, ttl: {ttl} }}");
    for (loose, exact) in [
        (dns("Example.COM.", "WWW.example.com.", "'60'"), dns("example.com", "www.example.com", "60")),
        (dns("/hostedzone/Z0123456789", "a.com", "1m"), dns("Z0123456789", "a.com", "60")),
        ("from: ' I-0000000A\u{a0}'".into(), "from: [i-0000000a]".into()),
        ("from: i-0000000a, i-0000000b, i-0000000a".into(), "from: [i-0000000a, i-0000000b]".into()),
        ("account: 0123-4567-8901".into(), "account: '012345678901'".into()),
        ("plan_only: 'Yes'\non_failure: HOLD\nexpires:".into(), "plan_only: true\non_failure: hold".into()),
        ("tags: { a: &same x, b: *same }".into(), "tags: { a: x, b: x }".into()),
    ] {
        assert_eq!(request(&attach(&loose)), request(&attach(&exact)));
    }
}

#[test]
fn numbers_without_quotes_keep_their_digits() {
    let common = request(&attach("account: 012345678901\ntags: { version: 1.10 }")).common;
    assert_eq!((common.account.as_deref(), &*common.tags["version"]), (Some("012345678901"), "1.10"));
    let from_file = request(r#"{"workflow": "eip-release", "name": "\ud83d\ude00", "tags": {"version": 1.10}}"#);
    assert_eq!(from_file.common.tags, common.tags);
    let from_console = json!({ "workflow": "eip-release", "name": "web", "account": 12_345_678_901_u64 });
    assert_eq!(workflows().request(&from_console).expect("a request").common.account, common.account);
}

#[test]
fn a_file_may_have_128_kib_and_no_more() {
    let padded = |length: usize| attach(&"#".repeat(length - ATTACH.len()));
    assert_eq!(request(&padded(LONGEST_FILE_BYTES)), request(ATTACH));
    assert_one_problem(padded(LONGEST_FILE_BYTES + 1), "larger than 128 KiB");
}

#[test]
fn deep_nesting_is_refused() {
    let closed = format!("{}{}", "[".repeat(60_000), "]".repeat(60_000));
    let aliased = format!("a: &a {0}x{1}\nb: {0}*a{1}", "[".repeat(10), "]".repeat(10));
    for text in [closed, "[".repeat(100_000), "{a: ".repeat(30_000), "- ".repeat(60_000), aliased] {
        assert_one_problem(text, "nested more than 16 levels deep");
    }
}

#[test]
fn aliases_that_multiply_are_refused() {
    let levels = (1..10).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10)));
    assert_one_problem(
        format!("a0: &a0 []\n{}", levels.collect::<String>()),
        "aliases expand the request beyond 128 KiB",
    );
}

#[test]
fn a_state_machine_implies_its_workflow_and_refuses_another() {
    let read = |value| workflows().input(&value, &"eip-release".into()).map_err(|problems| problems[0].message.clone());
    assert_eq!(read(json!({ "name": "web" })), Ok(request("workflow: eip-release\nname: web").into()));
    assert_eq!(
        read(json!({ "workflow": "egress-disable", "subnet_ids": "subnet-0000000a" })),
        Err("`workflow` is `egress-disable`, but this state machine runs `eip-release`".into())
    );
    assert_eq!(read(json!({ "undo": "a", "name": "web" })), Err("Unknown field `name`".into()));
}

#[test]
fn a_request_pasted_from_a_page_or_saved_on_a_mac_reads_the_same() {
    let plain = attach("dns:\n  hosted_zone: example.com\n  record: www.example.com\n").replace("web", "caf\u{e9}");
    let json = json!(workflows().request_from_bytes(plain.as_bytes()).expect("a request"));
    let variants = [
        format!("```yaml\n{plain}```\n"),
        format!("```json\n// exported\n{json:#}\n```"),
        plain.replace(": ", ":\u{a0}"),
        plain.replace("  ", "\u{a0}\u{a0}"),
        plain.replace("  ", "\t"),
        plain.replace('\u{e9}', "e\u{301}"),
    ];
    for variant in variants {
        assert_eq!(
            workflows().request_from_bytes(variant.as_bytes()),
            workflows().request_from_bytes(plain.as_bytes()),
            "{variant}"
        );
    }
    assert_one_problem(plain.replacen("  ", "\t", 1), "Line 5");
}

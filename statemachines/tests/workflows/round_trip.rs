//! A request is stored and passed on as JSON, so it must read back the same.

use serde_json::json;
use stepback_model::request::Request;
use stepback_statemachines::workflows;

use crate::planning::request;

const SAMPLES: [&str; 6] = [
    "workflow: eip-attach\nname: web\ntarget: i-0123456789abcdef0\nfrom: any\nexpires: 7d\n\
     dns: { hosted_zone: example.com, record: '*.example.com', ttl: 60 }\ntags: { team: é😀, empty: , 'null': 'null' }\n",
    "workflow: eip-release\naddress: 203.0.113.7\nfrom: [i-0000000a, eni-0000000b]\nexpires: 2031-01-31\n\
     dns:\n  hosted_zone: Z0123456789\n  record: a.com\n",
    "workflow: eip-release\naddress: eipalloc-0000000a\nfrom: []\ndns: { hosted_zone: internal1., record: a.internal1 }",
    "workflow: egress-enable\nsubnet_ids:\n  - subnet-0000000b\n  - subnet-0000000a\ngateways: single\nreplace_route: true\n\
     public_subnet_ids: &p [subnet-0000000c]\naddresses: [eipalloc-0000000a, 203.0.113.7]\ntimeout: 1h30m\nsettle: 0s\n",
    "workflow: egress-disable\nsubnet_ids: subnet-0000000a\nrelease_addresses: yes\nid: night.1\nplan_only: true\n\
     expect_plan: 0123abcd\naccount: 012345678901\nregion: eu-west-1\non_failure: hold\nallow_managed: true\n",
    r#"{"workflow":"eip-release","name":"\ud83d\ude00 \"a\" \\","expires":"2031-01-31T18:00:00.5+01:00","tags":{"a":1}}"#,
];

#[track_caller]
fn assert_reads_back(request: &Request) {
    let text = serde_json::to_string(request).expect("JSON");
    assert_eq!(serde_json::from_str(&text).ok().as_ref(), Some(request), "{text}");
    assert_eq!(workflows().request_from_bytes(text.as_bytes()).as_ref(), Ok(request), "{text}");
}

#[test]
fn a_request_reads_back_from_its_own_json() {
    SAMPLES.iter().for_each(|text| assert_reads_back(&request(text)));
}

#[test]
fn the_other_inputs_read_back_from_their_own_json() {
    for value in [
        json!({ "undo": "a", "id": "b", "plan_only": true }),
        json!({ "resume": "a" }),
        json!({ "abandon": "a" }),
        json!({ "recover": "a", "epoch": 2 }),
    ] {
        assert_eq!(json!(workflows().input(&value, &"eip-attach".into()).expect("an input")), value);
    }
}

#[test]
fn the_fingerprint_covers_what_is_asked_for_and_not_how_it_is_run() {
    let of = |more: &str| request(&format!("workflow: egress-disable\n{more}")).fingerprint();
    let plain = of("subnet_ids: [subnet-0000000a, subnet-0000000b]");
    assert_eq!(plain, of("subnet_ids: [subnet-0000000b, subnet-0000000a]\nid: a\nplan_only: true"));
    assert_ne!(plain, of("subnet_ids: [subnet-0000000a, subnet-0000000b]\nrelease_addresses: true"));
}

#[test]
fn a_damaged_request_is_refused_with_a_reason_or_reads_back() {
    const PIECES: [&str; 24] = [
        "\n",
        " ",
        "\t",
        ": ",
        ",",
        "[",
        "]",
        "{",
        "}",
        "\"",
        "'",
        "\\",
        "&a ",
        "*a",
        "!",
        "|",
        "- ",
        "#",
        ".",
        "9999999999",
        "é",
        "\u{2028}",
        "\u{feff}",
        "\\ud83d",
    ];
    let mut seed = 1_u64;
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % limit
    };
    let (mut accepted, mut refused) = (0, 0);
    for _ in 0..10_000 {
        let mut bytes = SAMPLES[below(SAMPLES.len())].as_bytes().to_vec();
        for _ in 0..=below(3) {
            let at = below(bytes.len());
            match below(4) {
                0 => bytes[at] = below(256) as u8,
                1 => drop(bytes.drain(at..bytes.len().min(at + below(8)))),
                _ => drop(bytes.splice(at..at, PIECES[below(PIECES.len())].bytes())),
            }
        }
        match workflows().request_from_bytes(&bytes) {
            Ok(request) => {
                assert_reads_back(&request);
                accepted += 1;
            }
            Err(problems) => {
                assert!(!problems.is_empty(), "{}", String::from_utf8_lossy(&bytes));
                assert!(problems.iter().all(|problem| !problem.hint.is_empty()), "{problems:?}");
                refused += 1;
            }
        }
    }
    assert!(accepted > 100 && refused > 100, "{accepted} accepted, {refused} refused");
}

//! The requests for networks and for the janitor.

use stepback_ec2::Resource;
use stepback_ec2::facts::Item;
use stepback_statemachines::janitor::{Found, Janitor};
use stepback_statemachines::workflows;

fn problems(text: &str) -> Vec<String> {
    workflows()
        .request_from_bytes(text.as_bytes())
        .expect_err("problems")
        .into_iter()
        .map(|error| format!("{}. {}", error.message, error.hint))
        .collect()
}

#[test]
fn blocks_that_cannot_work_are_all_named() {
    let found = problems(
        "workflow: network-create\nname: a\ncidr: 10.0.0.0/16\nsubnets:
- { name: a, cidr: 10.0.0.0/23, availability_zone: z }
- { name: a, cidr: 10.0.1.0/24, availability_zone: z }
- { name: b, cidr: 10.1.0.0/24, availability_zone: z }
- { name: c, cidr: 10.0.5.7/24, availability_zone: z }
- { name: d, cidr: 10.0.6.0/29, availability_zone: z }",
    );
    let expected = ["`10.0.5.0/24`?", "`/16` to `/28`", "Two subnets are named", "overlap", "outside"];
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(|(found, part)| found.contains(part)),
        "{found:#?}"
    );
}

#[test]
fn a_janitor_that_would_reach_further_than_meant_is_invalid() {
    let fields = [
        "untagged_after: 7d",
        "include: []",
        "include: {}",
        "include:",
        "include: { ids: [] }",
        "include: { tags: {} }",
        "include: { tags: { env: [] } }",
        "include: { tags: { env: null } }",
        "include: { ids: null, types: [address] }",
        "exclude: [vcp]",
        "allow_managed: true",
        "max_deletions: -1",
    ];
    for field in fields {
        assert_eq!(problems(&format!("workflow: janitor\n{field}")).len(), 1, "{field}");
    }
}

#[test]
fn include_needs_all_that_it_names_and_exclude_any() {
    let item = Item {
        cidr: Some("203.0.113.5".into()),
        tags: [("team".into(), "qa".into())].into(),
        ..Item::new(Resource::Address, "eipalloc-0123abcd")
    };
    let cases = [
        ("{ tags: { team: [qa, web] }, types: [addresses] }", true, true),
        ("{ tag: team=qa, type: vpc }", false, true),
        ("[vpc, eipalloc-0123abcd]", true, true),
        ("'tag:team'", true, true),
        ("Team=QA", false, true),
        ("{ ids: [203.0.113.5] }", true, true),
        ("{ tags: { team: web } }", false, false),
    ];
    for (selector, is_included, is_excluded) in cases {
        let request = workflows()
            .request_from_bytes(format!("workflow: janitor\ninclude: {selector}\nexclude: {selector}").as_bytes())
            .unwrap();
        assert_eq!(workflows().request(&serde_json::json!(request)).unwrap(), request);
        let janitor: Janitor = request.own_fields().unwrap();
        let found = Found::new(&janitor, item.clone());
        assert_eq!((found.is_included, found.is_excluded), (is_included, is_excluded), "{selector}");
    }
}

//! The request `transaction`.

use serde_json::json;
use stepback_model::ids::ChangeId;
use stepback_model::request::Request;
use stepback_statemachines::transaction::Transaction;
use stepback_statemachines::workflows;

const NETWORK: &str = "workflow: transaction\ntags: { team: a, env: b }\nexpires: 7d\nsteps:
- { step: net, workflow: network-create, name: n, cidr: 10.0.0.0/16, subnets: [{ name: app, cidr: 10.0.0.0/24, availability_zone: z }] }\n";

fn read(step: &str) -> Result<Request, Vec<String>> {
    workflows()
        .request_from_bytes(format!("{NETWORK}- {step}").as_bytes())
        .map_err(|errors| errors.into_iter().map(|error| error.message).collect())
}

#[test]
fn a_step_is_checked_with_its_placeholders_before_any_has_run() {
    let cases = [
        ("{ step: b, workflow: egress-enable, subnet_ids: ['${nett.subnets.app}'] }", "did you mean `net`?"),
        ("{ step: b, workflow: egress-enable, subnet_ids: ['${net.subnets.db}'] }", "which has `app`"),
        ("{ step: b, workflow: egress-enable, subnet_ids: ['${net.vpc_id}'] }", "cannot be `${net.vpc_id}`"),
        ("{ step: b, workflow: egress-enable, subnet_ids: ['${b.vpc_id}'] }", "no earlier step"),
        ("{ step: b, workflow: egress-enable, subnet_ids: ['${net'] }", "no placeholder"),
        (
            "{ step: b, workflow: egress-enable, subnet_ids: ['${net.subnets.app}'], gateway: single }",
            "Unknown field `gateway`",
        ),
        ("{ step: net, workflow: network-delete, name: n }", "same name"),
        ("{ step: b, workflow: network-delete, name: n, approval: true }", "not for a single step"),
        ("{ step: b, workflow: janitor }", "cannot be `janitor`"),
        (
            "{ step: b, workflow: network-delete, name: n }\n- { step: c, workflow: network-delete, name: m }",
            "only the last step",
        ),
    ];
    for (step, expected) in cases {
        let problems = read(step).unwrap_err();
        assert!(problems.len() == 1 && problems[0].contains(expected), "{step}: {problems:?}");
    }
}

#[test]
fn an_output_stays_text_and_a_step_inherits_what_it_does_not_set() {
    let whole =
        read("{ step: b, workflow: eip-attach, name: 'x-${net.vpc_id}-$${y}', target: i-0123abcd, tags: { team: c } }")
            .unwrap();
    assert_eq!(workflows().request(&json!(whole)).unwrap(), whole);
    let transaction = Transaction::of(&whole).unwrap();
    let step = json!(transaction.steps[1].request(&whole, workflows(), |_| Ok(json!("${net.vpc_id}"))).unwrap());
    assert_eq!(
        (&step["name"], &step["tags"], &step["expires"]),
        (&json!("x-${net.vpc_id}-${y}"), &json!({ "team": "c", "env": "b" }), &json!("7d"))
    );
}

#[test]
fn children_have_valid_and_distinct_ids_however_alike_their_long_names_are() {
    let child = |parent: &str, started_at: &str, step: &str| {
        let parent: ChangeId = format!("{}{parent}", "p".repeat(79)).parse().unwrap();
        parent.child(started_at.parse().unwrap(), format!("{}{step}", "s".repeat(40)))
    };
    let (earlier, later) = ("2030-01-01T00:00:00Z", "2030-01-01T00:00:01Z");
    let ids = [child("a", earlier, "a"), child("b", earlier, "a"), child("a", later, "a"), child("a", earlier, "b")];
    for (position, id) in ids.iter().enumerate() {
        assert_eq!(id.to_string().parse().as_ref(), Ok(id));
        assert!(!ids[..position].contains(id), "{id}");
    }
    assert_eq!(child("a", earlier, "a"), ids[0]);
}

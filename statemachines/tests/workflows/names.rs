//! Tags in place of ids, and variables, as far as reading a request goes.

use serde_json::{Value, json};
use stepback_model::names::Names;
use stepback_model::request::{Request, Wanted, decode};
use stepback_statemachines::transaction::Transaction;
use stepback_statemachines::workflows;

use crate::planning::request;

const ROUTE: &str = "workflow: subnet-route\nsubnet_id: subnet-00000001\nroute_table_id: rtb-00000001\n";

fn read(text: &str, given: &Value) -> Result<Request, Vec<String>> {
    let document = decode(text.as_bytes()).expect("a document");
    let read = workflows().request_with_vars(&document, given.as_object().expect("values"));
    read.map_err(|problems| problems.into_iter().map(|problem| problem.message).collect())
}

fn problem(text: &str, given: &Value) -> String {
    read(text, given).expect_err(text).join("\n")
}

#[test]
fn every_field_that_takes_such_an_id_takes_tags_and_ends_as_if_the_id_had_been_written() {
    let one = |types| (types, Wanted::One);
    let list = |types| (types, Wanted::AtLeastOne);
    let (subnets, egress) = (list("subnet"), "workflow: egress-enable, subnet_ids: subnet-00000002");
    let cases = [
        ("workflow: eip-attach, name: web, target: @".to_owned(), "eni", one("instance interface")),
        ("workflow: eip-attach, target: i-00000002, address: @".into(), "eipalloc", one("address")),
        ("workflow: eip-release, name: web, from: [i-00000002, @]".into(), "i", ("instance interface", Wanted::Any)),
        ("workflow: egress-disable, subnet_ids: [subnet-00000002, @]".into(), "subnet", subnets),
        (format!("{egress}, public_subnet_ids: @"), "subnet", subnets),
        (format!("{egress}, addresses: @"), "eipalloc", list("address")),
        ("workflow: subnet-route, subnet_id: subnet-00000002, route_table_id: @".into(), "rtb", one("route-table")),
        ("workflow: network-delete, vpc_id: @".into(), "vpc", one("vpc")),
        ("workflow: batch-replace, compute_environment: etl, set: { subnets: @ }".into(), "subnet", subnets),
        (
            "workflow: batch-replace, compute_environment: etl, set: { security_group_ids: [@] }".into(),
            "sg",
            list("security-group"),
        ),
        ("workflow: transaction, steps: [{ step: a, workflow: network-delete, vpc_id: @ }]".into(), "vpc", one("vpc")),
    ];
    for (fields, prefix, (types, wanted)) in cases {
        let (with, id) =
            (|text: &str| request(&format!("{{ {} }}", fields.replace('@', text))), format!("{prefix}-00000001"));
        let by_tags = with("{ tags: { Name: api, env: 1.10 } }");
        assert_eq!(workflows().request(&json!(by_tags)).as_ref(), Ok(&by_tags), "{fields}");

        let selectors = workflows().selectors(&by_tags);
        let [selector] = &selectors[..] else { panic!("{fields}: {selectors:?}") };
        assert_eq!((selector.types.join(" "), selector.wanted), (types.to_owned(), wanted), "{fields}");
        assert_eq!(json!(selector.tags), json!({ "Name": "api", "env": "1.10" }));

        let found = workflows().with_ids(&by_tags, |_| Some(vec![id.clone()])).expect("a request");
        assert_eq!(found.fingerprint(), with(&id).fingerprint(), "{fields}");
    }
}

#[test]
fn tags_that_mean_something_else_select_nothing() {
    for text in [
        "{ workflow: janitor, include: { tags: { env: test } } }",
        "{ workflow: batch-replace, compute_environment: etl, set: { tags: { Name: worker } }, tags: { a: b } }",
    ] {
        assert_eq!(workflows().selectors(&request(text)), []);
    }
}

#[test]
fn blank_or_misplaced_tags_are_invalid() {
    for (written, expected) in [
        ("{ tags: {} }", "`subnet_ids.tags` cannot be `{}`"),
        ("{ tags: }", "`subnet_ids.tags` is missing"),
        ("{ tags: { Name: } }", "`subnet_ids.tags.Name` cannot be empty"),
        ("[{ tags: { Name: ' ' } }]", "`subnet_ids.tags.Name` cannot be empty"),
        ("{ tags: { Name: [a, b] } }", r#"`subnet_ids.tags.Name` cannot be `["a","b"]`"#),
        ("{ Name: api }", "Unknown field `subnet_ids.Name`\n`subnet_ids.tags` is missing"),
        (
            "{ tags: { a: b } }, public_subnet_ids: { tags: { a: b } }",
            r#"`{"tags":{"a":"b"}}` is in both `subnet_ids` and `public_subnet_ids`"#,
        ),
    ] {
        assert_eq!(problem(&format!("{{ workflow: egress-enable, subnet_ids: {written} }}"), &json!({})), expected);
    }
}

#[test]
fn a_request_with_variables_is_the_request_with_their_values() {
    let text = "workflow: egress-${vars.verb}\nvars: { verb: enable, env: staging, subnets: [subnet-00000001], n: }\n\
        subnet_ids: ['${vars.subnets}', 'subnet-0000000${ vars.n }']\ntags: { env: '${vars.env}-${vars.env}' }";
    let plain = "{ workflow: egress-enable, subnet_ids: [subnet-00000001, subnet-00000002], tags: { env: prod-prod } }";
    assert_eq!(read(text, &json!({ "env": "prod", "n": "2" })), Ok(request(plain)));
}

#[test]
fn a_value_stays_a_value_alone_and_in_a_step() {
    let values = [
        "${vars.other}",
        "${first.subnet_id}",
        "$${first.subnet_id}",
        "${unclosed",
        "{% $states.context %}",
        "x', allow_managed: true, y: '",
        r#"{"tags": {"Name": "api"}}"#,
        "null",
    ];
    let step = "{ step: first, workflow: subnet-route, subnet_id: { tags: { Name: '${vars.x}' } }, \
        route_table_id: rtb-00000001, tags: { note: '${vars.x}' } }";
    for value in values {
        let given = json!({ "x": value });
        let alone =
            read(&format!("{ROUTE}vars: {{ x: , other: o }}\ntags: {{ note: '${{vars.x}}' }}"), &given).unwrap();
        let whole = read(&format!("{{ workflow: transaction, vars: {{ x: }}, steps: [{step}] }}"), &given).unwrap();
        // The state machine reads each of them a second time.
        let [alone, whole] = [alone, whole].map(|own| workflows().request(&json!(own)).expect("a request"));
        let inner = Transaction::of(&whole).unwrap().steps[0].known_request(&whole, workflows()).expect(value);
        assert_eq!([&alone.common.tags["note"], &inner.common.tags["note"]], [value; 2]);
        assert_eq!(workflows().selectors(&whole)[0].tags["Name"], value);
        assert!(!alone.common.allow_managed && !inner.common.allow_managed);
    }
}

#[test]
fn a_value_stays_a_value_in_a_check_wherever_that_stands() {
    let verify = "verify: { http: 'https://example.com/', contains: '${vars.x}' }";
    let route = "workflow: subnet-route, subnet_id: subnet-00000001, route_table_id: rtb-00000001";
    for fields in [
        format!("{route}, {verify}"),
        format!("workflow: transaction, steps: [{{ step: a, {route}, {verify} }}]"),
        format!("workflow: transaction, steps: [{{ step: a, {route} }}], {verify}"),
    ] {
        for value in ["${outputs.subnet_id}", "${outputs.a.subnet_id}", "$${x"] {
            let whole = read(&format!("{{ vars: {{ x: }}, {fields} }}"), &json!({ "x": value })).expect(&fields);
            let step = Transaction::of(&whole).map(|own| own.steps[0].known_request(&whole, workflows()).unwrap());
            let check = step.unwrap_or(whole).common.verify[0].filled(|_| Ok(json!("filled in")));
            assert_eq!(check.map(|check| check.contains), Ok(Some(value.to_owned())), "{fields}");
        }
    }
}

#[test]
fn values_cannot_join_up_to_a_placeholder_or_alter_one() {
    let whole = |note: &str, a: &str, b: &str| {
        let route = "workflow: subnet-route, subnet_id: subnet-00000001, route_table_id: rtb-00000001";
        let steps = format!("[{{ step: one, {route} }}, {{ step: two, {route}, tags: {{ note: '{note}' }} }}]");
        read(&format!("{{ workflow: transaction, vars: {{ a: , b: }}, steps: {steps} }}"), &json!({ "a": a, "b": b }))
    };
    let note = |request: Request| request.fields["steps"][1]["tags"]["note"].clone();
    assert_eq!(whole("${vars.a}${vars.b}", "$", "{one.subnet_id}").map(note), Ok(json!("$${one.subnet_id}")));
    assert_eq!(whole("${one.${vars.a}}${vars.b}", "subnet_id", "}").map(note), Ok(json!("${one.subnet_id}}")));
    let altered = ["In `steps[1].tags.note`, a variable's value would alter another placeholder".to_owned()];
    assert_eq!(whole("${vars.a}${one.subnet_id}", "$", "b"), Err(altered.to_vec()));
    assert_eq!(whole("${one.${vars.a}}", "subnet_id} x", "b"), Err(altered.to_vec()));
}

#[test]
fn text_that_is_not_a_variable_stays_as_it_is() {
    let tags = "tags: { a: '${AWS::Region} $${x} ${', b: '$${vars.env}' }";
    let with = request(&format!("{ROUTE}{tags}\nvars: {{ env: prod }}")).common.tags;
    assert_eq!(json!(with), json!({ "a": "${AWS::Region} $${x} ${", "b": "${vars.env}" }));

    let without = request(&format!("{ROUTE}tags: {{ a: '${{vars.env}}', b: '$${{vars.env}}' }}")).common.tags;
    assert_eq!(json!(without), json!({ "a": "${vars.env}", "b": "$${vars.env}" }));
    let route = "workflow: subnet-route, route_table_id: rtb-00000001";
    request(&format!(
        "{{ workflow: transaction, steps: [{{ step: vars, {route}, subnet_id: subnet-00000001 }}, \
         {{ step: next, {route}, subnet_id: '${{vars.subnet_id}}' }}] }}"
    ));
}

#[test]
fn a_variable_that_is_missing_blank_or_misspelt_is_invalid() {
    let none = json!({});
    for (more, given, expected) in [
        ("vars: { env: }", &none, "The variable `env` has no value"),
        ("vars: { env: a }", &json!({ "env": " " }), "The value that is given for the variable `env` is empty"),
        ("", &json!({ "env": "a" }), "A value is given for the variable `env`, which the request does not declare"),
        ("vars:\nid: ${vars.env}", &none, "`id` uses the variable `env`, which the request does not declare"),
        ("vars: { a: '' }\naccount: ${vars.a}", &none, "`account` cannot be empty"),
        ("vars: { a: '' }\napproval: ${vars.a}", &none, "`approval` cannot be empty"),
        ("vars: { a: [] }\nrollback_alarms: { names: '${vars.a}' }", &none, "`rollback_alarms.names` is empty"),
        ("vars: { a: { tags: x } }", &none, "The variable `a` holds fields"),
        ("vars: { a: [b] }\nid: x${vars.a}", &none, "`id` uses the list `a` within a text"),
        ("vars: { a: b }\ntags: { '${vars.a}': c }", &none, "The key `tags.${vars.a}` holds a variable"),
        ("vars: { a: b }\ntags: { c: '${var.a}' }", &none, "`tags.c` has `${var.a}`"),
        ("vars: { a: b }\nid: ${vars.a", &none, "`id` has a `${vars.` that does not end"),
    ] {
        assert_eq!(problem(&format!("{ROUTE}{more}"), given), expected);
    }
    let bomb = format!("{ROUTE}vars: {{ a: {} }}\nid: {}", "x".repeat(60_000), "${vars.a}".repeat(6000));
    assert_eq!(problem(&bomb, &none), "Variables expand the request beyond 128 KiB");
    let step = "{ step: a, workflow: network-delete, name: n, vars: { a: b } }";
    let own = problem(&format!("{{ workflow: transaction, steps: [{step}] }}"), &none);
    assert_eq!(own, "Step `a`: `vars` is not for a single step");
}

#[test]
fn a_name_follows_its_id_but_never_enters_a_command() {
    let names: Names =
        [("i-1", "api"), ("i-2", "`i-1`\n")].map(|(id, name)| (id.into(), name.into())).into_iter().collect();
    assert_eq!(
        names.annotate("`1.2.3.4` (`i-1`) from `i-1` to `i-2`, not `i-12`: `stepback why i-1`"),
        r"`1.2.3.4` (`i-1`, api) from `i-1` (api) to `i-2` (\u{60}i-1\u{60}\n), not `i-12`: `stepback why i-1`"
    );
    assert_eq!(
        names.annotate("In `i-1` (us-east-1a), `i-1` (`10.0.0.0/24`) and `i-1` (Loss)"),
        "In `i-1` (api, us-east-1a), `i-1` (api, `10.0.0.0/24`) and `i-1` (api) (Loss)"
    );
}

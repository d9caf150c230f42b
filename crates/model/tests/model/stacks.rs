//! Versions, templates and lists of shared stacks.

use stepback_model::stack::{Edit, Fate, Membership, Outline, Parameters, ResourceChange, Sources, Version};

#[test]
fn versions_compare_by_their_numbers() {
    let ascending = ["v1.2.0-rc1", "1.2", "v1.9.9", "V1.10.0+build7", "2", "2031-01-31", "2031-02-01"]
        .map(|text| text.parse::<Version>().unwrap());
    assert!(ascending.is_sorted_by(|a, b| a < b));
    assert_eq!("v1.2.0".parse::<Version>(), "1.2".parse());
    assert!(["", "latest", "1..2"].iter().all(|text| text.parse::<Version>().is_err()));
}

#[test]
fn a_resource_depends_on_the_parameters_behind_its_condition_in_json_and_in_yaml() {
    let yaml = "Metadata: { Version: 1.10 }\nParameters: { A: {}, B: {}, C: {} }
Conditions: { HasA: !Not [!Equals [!Ref A, '']], Either: !Or [!Condition HasA, !Equals [!Sub '${B}', x]] }
Resources: { R: { Condition: Either, Properties: { Name: !Ref C } } }";
    let json = r#"{"Metadata": {"Version": 1.10}, "Parameters": {"A": {}, "B": {}, "C": {}},
"Conditions": {"HasA": {"Fn::Not": [{"Ref": "A"}]}, "Either": {"Fn::Or": [{"Condition": "HasA"}, {"Ref": "B"}]}},
"Resources": {"R": {"Condition": "Either", "Properties": {"Name": {"Ref": "C"}}}}}"#;
    for outline in [yaml, json].map(|body| Outline::read(body).unwrap()) {
        assert_eq!(outline.version().as_deref(), Some("1.10"));
        let mut changes =
            [Fate::Remove, Fate::Modify].map(|fate| ResourceChange::new("R".into(), "X::Y::Z", fate, None));
        Sources::of_lists(&["A", "B", "C"].map(String::from)).explain(&outline, &mut changes[..1]);
        Sources::of_lists(&["A".to_owned()]).explain(&outline, &mut changes[1..]);
        assert_eq!(Vec::from_iter(&changes[0].depends_on), ["A", "B"]);
        // Its condition decides whether it exists, and explains no change to a property.
        assert!(changes[0].unrelated.is_none() && changes[1].unrelated.is_some());
    }
}

#[test]
fn an_edit_matches_whole_names_and_leaves_an_empty_list_empty() {
    let entry = |parameter: &str, alias: Option<&str>| Membership {
        parameter: parameter.into(),
        workload: "api".into(),
        alias: alias.map(Into::into),
    };
    let values =
        [("AWorkloads", "api-2, api,,xapi"), ("BWorkloads", " api"), ("Aliases", r#"{"api": ["a.example.com"]}"#)];
    let parameters = Parameters(values.map(|(name, value)| (name.into(), value.into())).into());
    let edit = Edit {
        remove: [entry("AWorkloads", None), entry("BWorkloads", None), entry("Aliases", Some("a.example.com"))].into(),
        ..Edit::default()
    };
    assert_eq!(Vec::from_iter(parameters.edited(&edit).into_values()), ["api-2,xapi", "", ""]);
}

#[test]
fn a_load_balancer_is_known_by_the_dns_name_that_aws_gives_it() {
    let arn = "arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/app/Shop-1A/50dc6c495c0c9188";
    let change = ResourceChange::new("Balancer".into(), ResourceChange::LOAD_BALANCERS[0], Fate::Remove, Some(arn));
    let cases = [
        ("dualstack.shop-1a-1234567890.us-east-1.elb.amazonaws.com", true),
        ("internal-shop-1a-1234567890.us-east-1.elb.amazonaws.com", true),
        ("shop-1a-50dc6c495c0c9188.elb.us-east-1.amazonaws.com", true),
        ("shop-1a-blue-1234567890.us-east-1.elb.amazonaws.com", false),
        ("shop-1a-1234567890.eu-west-1.elb.amazonaws.com", false),
        ("shop-1a.example.com", false),
    ];
    for (target, expected) in cases {
        assert_eq!(change.answers_to(target, "us-east-1"), expected, "{target}");
    }
}

//! Versions, templates and lists of shared stacks.

use stepback_model::stack::{Edit, Membership, Outline, Parameters, Version};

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
        assert_eq!(
            (outline.version().as_deref(), Vec::from_iter(outline.behind_existence("R"))),
            (Some("1.10"), vec!["A".into(), "B".into()])
        );
        assert_eq!(outline.behind_definition("R").len(), 3);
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

//! Changes that a join or a leave would carry along without asking for them.

use serde_json::json;
use stepback_model::report::Outcome::*;

use crate::stacks::*;
use crate::stage::*;

fn store(stage: &Stage, value: &str) {
    stage.simulation.with_account(|account| account.ssm_parameters.insert("/shop/size".into(), value.into()));
}

/// The parameter `Size` is SSM-typed.
async fn deploy_with_size(stage: &Stage, resources: &str) {
    store(stage, "small");
    let size = "\nParameters:\n  Size: { Type: 'AWS::SSM::Parameter::Value<String>', Default: /shop/size }";
    stage.deploy_environment(&edited(&with_resources(resources), "\nParameters:", size), &[(ALB, "web")]).await;
}

#[test]
fn a_newer_value_in_parameter_store_does_not_ride_along() {
    let properties = [
        "{ Size: !Ref Size }",
        "{ Size: '{{resolve:ssm:/shop/size}}' }",
        // The join explains a change to the resource, or even to the property, but not this change.
        "{ Users: !Ref ALBWorkloads, Size: '{{resolve:ssm:/shop/size}}' }",
        "{ Label: !Sub '${ALBWorkloads}/${Size}' }",
    ];
    for properties in properties {
        on_stage(async |stage| {
            let cache = format!("  Cache: {{ Type: X::Y::Z, Condition: HasLoadBalancer, Properties: {properties} }}");
            deploy_with_size(stage, &cache).await;
            let joined = stage.done(join("admin", &[ALB])).await;
            store(stage, "large");
            for report in [
                stage.run(join("api", &[ALB])).await,
                stage.run(leave("web")).await,
                stage.amend("undo", &joined).await,
            ] {
                assert_eq!(losses(report), ["change:shop/Cache"], "{properties}");
            }
            stage.done(with(join("api", &[ALB]), json!({ "accept": ["change:shop/Cache"] }))).await;
            assert!(stage.stack(SHOP).resources["Cache"].properties.to_string().contains("large"));
        });
    }
}

#[test]
fn a_newer_value_that_only_a_new_resource_reads_is_no_obstacle() {
    on_stage(async |stage| {
        deploy_with_size(
            stage,
            "  Cache: { Type: X::Y::Z, Condition: HasFileSystem, Properties: { Size: !Ref Size } }",
        )
        .await;
        store(stage, "large");
        stage.done(join("api", &[EFS])).await;
    });
}

#[test]
fn a_value_that_changes_after_the_plan_stops_the_update() {
    on_stage(async |stage| {
        deploy_with_size(stage, "  Cache: { Type: X::Y::Z, Properties: { Size: !Ref Size } }").await;
        let run = stage.start(join("api", &[ALB]));
        until_updating(&run).await;
        store(stage, "large");
        assert_eq!(result(&run).await.cause.unwrap().error.code, "UnrelatedChange");
        assert_eq!(
            (&*stage.listed(ALB), &stage.stack(SHOP).resources["Cache"].properties["Size"]),
            ("web", &json!("small"))
        );
    });
}

#[test]
fn the_plan_shows_every_resource_that_changes_and_a_certificate_follows_the_aliases() {
    on_stage(async |stage| {
        let rules = (0..15).map(|number| {
            format!("  Rule{number}: {{ Type: X::Y::Z, Properties: {{ Certificate: !Ref Certificate }} }}\n")
        });
        let certificate = "  Certificate: { Type: AWS::CertificateManager::Certificate, Properties: { SubjectAlternativeNames: [!Ref Aliases] } }";
        stage.deploy_environment(&with_resources(&(rules.collect::<String>() + certificate)), &[(ALB, "web")]).await;
        let request = with(join("api", &[ALB]), json!({ "aliases": ["api.example.com"] }));
        let plan = ending(stage.run(with(request.clone(), json!({ "plan_only": true }))).await, Planned).plan.unwrap();
        let shown = |after: &str| plan.differences.iter().filter(|one| one.after.as_deref() == Some(after)).count();
        assert_eq!((shown("replaced"), shown("modified")), (1, 15), "{plan:#?}");
        assert!(
            plan.steps[0].summary.contains("replace `Certificate`") && plan.steps[0].summary.ends_with("and 4 more")
        );
        stage.done(request).await;
    });
}

#[test]
fn a_replacement_that_an_untouched_nested_stack_reports_can_be_accepted() {
    for (name, is_refused) in [("Name", true), ("Note", false)] {
        on_stage(async |stage| {
            let first = "Resources: { Group: { Type: X::Y::Z } }\nOutputs: { Id: { Value: !Ref Group } }";
            let second = format!(
                "Parameters: {{ Id: {{ Type: String }} }}
Resources: {{ Targets: {{ Type: AWS::ElasticLoadBalancingV2::TargetGroup, Properties: {{ {name}: !Ref Id }} }} }}"
            );
            stage.put_template("first", first);
            stage.put_template("second", &second);
            let nested = "  First: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: first } }
  Second: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: second, Parameters: { Id: !GetAtt First.Outputs.Id } } }";
            stage.deploy_environment(&with_resources(nested), &[]).await;
            let targets = || {
                stage.stack(&stage.stack(SHOP).resources["Second"].physical_id).resources["Targets"].physical_id.clone()
            };
            let (before, mut request) = (targets(), join("api", &[ALB]));
            if is_refused {
                let names = losses(stage.run(request.clone()).await);
                assert_eq!(names, ["resource:shop/Second/Targets"]);
                request["accept"] = json!(names);
            }
            stage.done(request).await;
            assert_eq!(targets(), before);
        });
    }
}

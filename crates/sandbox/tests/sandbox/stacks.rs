//! Stacks: their order of work, their failures, and what they leave.

use stepback_sandbox::resources::stacks::StackStatus::*;
use stepback_sandbox::sample::{ADDRESS_QUOTA, APP_A_TABLE};
use stepback_sandbox::texts_of;

use crate::aws::Aws;
use crate::cloudformation::ENVIRONMENT;

#[test]
fn a_stack_resolves_its_functions_and_creates_in_order() {
    let mut aws = Aws::with_environment(&[("Web", "api"), ("Note", "n"), ("Unused", "secret")]);
    aws.assert_events("env", &["Balancer CREATE_COMPLETE", "Listener CREATE_IN_PROGRESS", "env CREATE_COMPLETE"]);
    let stack = aws.stack("env");
    assert_eq!(
        stack.resources["Balancer"].properties,
        serde_json::json!({ "Scheme": "internal", "Zone": "us-east-1b" })
    );
    assert_eq!(stack.outputs["Note"].value, "env:n:${Literal}");
    let described = aws.cfn("DescribeStacks", &[("StackName", "env")]).unwrap();
    assert_eq!(texts_of(&described, "ParameterValue"), ["", "n", "internal", "****", "api"]);
    let summary = aws.cfn("GetTemplateSummary", &[("StackName", "env")]).unwrap();
    assert_eq!(texts_of(&summary, "Metadata"), [r#"{"Version":"v1.2.0"}"#]);
    assert_eq!(texts_of(&aws.cfn("GetTemplate", &[("StackName", "env")]).unwrap(), "TemplateBody"), [ENVIRONMENT]);

    let importer = r#"{"Resources": {"A": {"Type": "X::Y::Z", "Properties": {"P": {"Fn::ImportValue": "env-Note"}}}}}"#;
    aws.create("app", importer, &[]).unwrap();
    aws.settle("app");
    assert_eq!(aws.stack("app").resources["A"].properties["P"], "env:n:${Literal}");
}

#[test]
fn an_omitted_parameter_reverts_and_removals_wait_for_the_cleanup() {
    let mut aws = Aws::with_environment(&[("Web", "api"), ("Nat", "api")]);
    let id = aws.stack("env").resources["First"].attributes["AllocationId"].as_str().unwrap().to_owned();
    assert_eq!(aws.account().resources.addresses[&id].tags["aws:cloudformation:logical-id"], "First");
    aws.update("env", &[]).unwrap();
    assert!(aws.update("env", &[]).unwrap_err().ends_with("is in UPDATE_IN_PROGRESS state and can not be updated."));
    assert_eq!(aws.settle("env"), UpdateComplete);
    aws.assert_events("env", &["env UPDATE_COMPLETE_CLEANUP", "Gateway DELETE_COMPLETE", "First DELETE_COMPLETE"]);
    assert_eq!(aws.account().resources.addresses.len(), 2);
    assert_eq!(aws.update("env", &[("Unused", "x")]).unwrap_err(), "ValidationError: No updates are to be performed.");
}

#[test]
fn a_full_quota_cancels_the_siblings_and_everything_is_put_back() {
    let mut aws = Aws::with_environment(&[("Note", "old")]);
    aws.account().quotas.insert(ADDRESS_QUOTA.into(), 3);
    let before = aws.stack("env");
    aws.update("env", &[("Web", "api"), ("Nat", "api"), ("Note", "new")]).unwrap();
    assert_eq!(aws.settle("env"), UpdateRollbackComplete);
    aws.assert_events("env", &[
        "Second CREATE_FAILED Resource handler returned message: \"The maximum number of addresses has been reached.",
        "Balancer CREATE_FAILED Resource creation cancelled",
        "env UPDATE_ROLLBACK_IN_PROGRESS The following resource(s) failed to create: [Balancer, First, Second].",
        "env UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS",
        "First DELETE_COMPLETE",
    ]);
    let after = aws.stack("env");
    assert_eq!((after.settings, after.outputs, after.resources), (before.settings, before.outputs, before.resources));
    assert_eq!(aws.account().resources.addresses.len(), 2);
}

#[test]
fn a_replacement_is_made_before_the_old_one_goes() {
    let mut aws = Aws::with_environment(&[("Web", "api")]);
    let before = aws.stack("env");
    aws.update("env", &[("Web", "api"), ("Scheme", "internet-facing")]).unwrap();
    aws.settle("env");
    aws.assert_events("env", &["Listener UPDATE_COMPLETE", "Listener DELETE_COMPLETE", "Balancer DELETE_IN_PROGRESS"]);
    assert_ne!(aws.stack("env").outputs["Host"], before.outputs["Host"]);
}

#[test]
fn a_failed_create_can_only_be_deleted_and_is_then_found_only_by_id() {
    let mut aws = Aws::lagging(0);
    aws.sandbox.set_faults(["cloudformation:CreateStack:fail-later".parse().unwrap()]);
    let id = texts_of(&aws.create("env", ENVIRONMENT, &[]).unwrap(), "StackId").concat();
    assert_eq!(aws.settle("env"), RollbackComplete);
    assert!(aws.update("env", &[]).unwrap_err().contains("is in ROLLBACK_COMPLETE state"));
    aws.cfn("DeleteStack", &[("StackName", "env")]).unwrap();
    aws.settle("env");
    let by_name = aws.cfn("DescribeStacks", &[("StackName", "env")]);
    assert_eq!(by_name.unwrap_err(), "ValidationError: Stack with id env does not exist");
    assert_eq!(
        texts_of(&aws.cfn("DescribeStacks", &[("StackName", &id)]).unwrap(), "StackStatus"),
        ["DELETE_COMPLETE"]
    );
}

pub const PARENT: &str = "
Parameters: { Web: { Type: String, Default: '' }, Nat: { Type: String, Default: '' }, Key: { Type: String, Default: env-Note } }
Resources:
  Inner:
    Type: AWS::CloudFormation::Stack
    Properties: { TemplateURL: 'https://s3.example/env', Parameters: { Web: !Ref Web, Nat: !Ref Nat } }
  Later: { Type: X::Y::Z, DependsOn: Inner, DeletionPolicy: Retain, Properties: { P: { Fn::ImportValue: !Ref Key } } }
Outputs: { Note: { Value: !GetAtt Inner.Outputs.Note } }
";

/// With the name of the nested stack.
pub fn with_parent(web: &str) -> (Aws, String) {
    let mut aws = Aws::lagging(0);
    aws.account().templates.insert("https://s3.example/env".into(), ENVIRONMENT.into());
    aws.account().exports.insert("env-Note".into(), "seeded".into());
    aws.create("top", PARENT, &[("Web", web)]).unwrap();
    assert_eq!(aws.settle("top"), CreateComplete);
    let name = aws.stack("top").outputs["Note"].value.split(':').next().unwrap().to_owned();
    (aws, name)
}

#[test]
fn a_nested_failure_reaches_the_parent() {
    let (mut aws, inner) = with_parent("");
    aws.account().quotas.insert(ADDRESS_QUOTA.into(), 3);
    aws.update("top", &[("Nat", "api")]).unwrap();
    assert_eq!((aws.settle("top"), aws.stack(&inner).status), (UpdateRollbackComplete, UpdateRollbackComplete));
    assert!(aws.events("top").iter().any(|event| {
        event.starts_with("Inner UPDATE_FAILED Embedded stack arn:")
            && event.contains("failed to create: [First, Second]")
    }));
    assert_eq!(aws.account().resources.addresses.len(), 2);
}

#[test]
fn a_nested_stack_deletes_nothing_until_its_parent_has_succeeded() {
    let (mut aws, inner) = with_parent("api");
    let before = aws.stack(&inner).resources;
    aws.update("top", &[("Key", "absent")]).unwrap();
    assert_eq!((aws.settle("top"), aws.stack(&inner).status), (UpdateRollbackComplete, UpdateRollbackComplete));
    aws.assert_events("top", &["Inner UPDATE_COMPLETE", "Later UPDATE_FAILED No export named absent found"]);
    assert_eq!(aws.stack(&inner).resources, before);

    aws.update("top", &[]).unwrap();
    assert_eq!((aws.settle("top"), aws.stack(&inner).resources.len()), (UpdateComplete, 1));
    aws.cfn("DeleteStack", &[("StackName", "top")]).unwrap();
    assert_eq!((aws.settle("top"), aws.stack(&inner).status), (DeleteComplete, DeleteComplete));
    aws.assert_events("top", &["Later DELETE_SKIPPED", "Inner DELETE_COMPLETE"]);
}

#[test]
fn a_template_that_nests_itself_fails_and_leaves_nothing() {
    let template = "Resources: { A: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: self } } }";
    let mut aws = Aws::lagging(0);
    aws.account().templates.insert("self".into(), template.into());
    aws.create("top", template, &[]).unwrap();
    assert_eq!(aws.settle("top"), RollbackComplete);
    assert!(aws.account().resources.stacks.values().all(|stack| stack.name == "top" || stack.status == DeleteComplete));
}

#[test]
fn events_come_newest_first_in_pages_of_a_hundred() {
    let resources: Vec<String> = (0..60).map(|number| format!("R{number}: {{ Type: X::Y::Z }}")).collect();
    let mut aws = Aws::lagging(0);
    aws.create("many", &format!("Resources: {{ {} }}", resources.join(", ")), &[]).unwrap();
    aws.settle("many");
    let first = aws.cfn("DescribeStackEvents", &[("StackName", "many")]).unwrap();
    let token = texts_of(&first, "NextToken").concat();
    let second = aws.cfn("DescribeStackEvents", &[("StackName", "many"), ("NextToken", &token)]).unwrap();
    let [first, second] = [first, second].map(|page| texts_of(&page, "EventId"));
    assert_eq!((first.len(), second.len()), (100, 22));
    assert!(first[0].starts_with("many-CREATE_COMPLETE") && second[21].starts_with("many-CREATE_IN_PROGRESS"));
}

#[test]
fn a_bad_template_is_refused_with_what_is_wrong() {
    let with = |properties: &str| format!("Resources: {{ A: {{ Type: X::Y::Z, Properties: {{ P: {properties} }} }} }}");
    let cases = [
        (with("!Cidr [a, b, c]"), "Fn::Cidr"),
        (with("!Ref Absent"), "Unresolved resource dependencies [Absent]"),
        (with("!Sub '${A.Arn}'"), "Circular dependency between resources: [A]"),
        (with("!Sub '${A'"), "Fn::Sub"),
        (with("!If [Absent, a, b]"), "Condition Absent is not defined"),
        (with("[&a 1, *a]"), "aliases"),
        (with(&("[".repeat(100) + &"]".repeat(100))), "too deeply"),
        (with("1") + "\nRules: {}", "section Rules"),
        (with("1") + "\nConditions: { C: !Not [!Condition C] }", "Circular dependency between conditions"),
        (with("1") + "\nParameters: { N: { Type: String } }", "Parameters: [N] must have values"),
        ("Resources: { A: { Type: AWS::IAM::Role, Properties: { RoleName: r } } }".into(), "[CAPABILITY_NAMED_IAM]"),
        ("Resources: { A: 7 }".into(), "must contain a Type"),
        ("{".into(), "JSON not well-formed"),
        ("a: [".into(), "YAML not well-formed"),
        (String::new(), "At least one Resources member"),
    ];
    for (template, problem) in cases {
        let error = Aws::lagging(0).create("bad", &template, &[]).unwrap_err();
        assert!(error.contains(problem), "{template}: {error}");
    }
}

#[test]
fn a_physical_id_finds_its_stack_even_after_that_is_deleted() {
    let mut aws = Aws::lagging(0);
    let find = |aws: &mut Aws, id: &str| aws.cfn("DescribeStackResources", &[("PhysicalResourceId", id)]);
    let arn = "arn:aws:batch:us-east-1:123456789012:compute-environment/etl";
    assert_eq!(find(&mut aws, arn).unwrap_err(), format!("ValidationError: Stack for {arn} does not exist"));
    aws.account().put_in_stack("jobs", "Compute", "AWS::Batch::ComputeEnvironment", arn);
    aws.account().put_in_stack("network", "Table", "AWS::EC2::RouteTable", APP_A_TABLE);
    assert_eq!(aws.account().resources.route_tables[APP_A_TABLE].tags["aws:cloudformation:stack-name"], "network");
    assert_eq!(texts_of(&find(&mut aws, arn).unwrap(), "StackName"), ["jobs"]);

    aws.cfn("DeleteStack", &[("StackName", "jobs")]).unwrap();
    aws.settle("jobs");
    assert_eq!(texts_of(&find(&mut aws, arn).unwrap(), "ResourceStatus"), ["DELETE_COMPLETE"]);
    (0..100).for_each(|number| aws.account().put_in_stack("network", &format!("A{number}"), "X::Y::Z", "other"));
    let listed = texts_of(&find(&mut aws, APP_A_TABLE).unwrap(), "PhysicalResourceId");
    assert_eq!(listed, ["other"; 100]);
}

#[test]
fn data_goes_with_its_resource_unless_that_is_retained_or_snapshotted() {
    let template = "Resources:
  Files: { Type: AWS::EFS::FileSystem }
  Kept: { Type: AWS::DynamoDB::Table, DeletionPolicy: Retain }
  Database: { Type: AWS::RDS::DBCluster }
  Cluster: { Type: AWS::ECS::Cluster }";
    let stores = |aws: &mut Aws| {
        let ids = aws.account().resources.data_stores().into_iter().map(|store| store.id);
        Vec::from_iter(std::collections::BTreeSet::from_iter(ids))
    };
    let mut aws = Aws::lagging(0);
    aws.create("data", template, &[]).unwrap();
    aws.settle("data");
    assert_eq!(stores(&mut aws), ["data/Database", "data/Files", "data/Kept"]);
    aws.cfn("DeleteStack", &[("StackName", "data")]).unwrap();
    aws.settle("data");
    assert_eq!(stores(&mut aws), ["data/Database", "data/Kept"]);
}

#[test]
fn an_export_cannot_change_while_it_is_imported() {
    let mut aws = Aws::with_environment(&[]);
    let importers = |aws: &mut Aws| aws.cfn("ListImports", &[("ExportName", "env-Note")]);
    assert!(importers(&mut aws).unwrap_err().ends_with("is not imported by any stack."));
    aws.create("app", "Resources: { A: { Type: X::Y::Z, Properties: { P: !ImportValue env-Note } } }", &[]).unwrap();
    aws.settle("app");
    assert_eq!(texts_of(&importers(&mut aws).unwrap(), "member"), ["app"]);
    aws.update("env", &[("Note", "new")]).unwrap();
    assert_eq!(aws.settle("env"), UpdateRollbackComplete);
    aws.assert_events(
        "env",
        &["env UPDATE_ROLLBACK_IN_PROGRESS Export env-Note cannot be updated as it is in use by app"],
    );
}

#[test]
fn every_update_reads_parameter_store_again() {
    let template = "
Parameters: { Image: { Type: 'AWS::SSM::Parameter::Value<String>', Default: /image } }
Mappings: { Sizes: { us-east-1: { Web: 2 } } }
Resources:
  A:
    Type: X::Y::Z
    Properties:
      Values:
        - !Ref Image
        - 'is {{resolve:ssm:/image}}'
        - !FindInMap [Sizes, !Ref AWS::Region, Web]
        - !Ref: AWS::NoValue";
    let mut aws = Aws::lagging(0);
    assert!(aws.create("app", template, &[]).unwrap_err().contains("Unable to fetch parameters [/image]"));
    aws.account().ssm_parameters.insert("/image".into(), "old".into());
    aws.create("app", template, &[]).unwrap();
    aws.settle("app");
    aws.account().ssm_parameters.insert("/image".into(), "new".into());
    assert_eq!(texts_of(&aws.cfn("DescribeStacks", &[("StackName", "app")]).unwrap(), "ResolvedValue"), ["old"]);
    aws.update("app", &[]).unwrap();
    aws.settle("app");
    assert_eq!(aws.stack("app").resources["A"].properties["Values"], serde_json::json!(["new", "is new", "2"]));
}

#[test]
fn a_stacks_network_is_in_ec2_and_its_own_provider_has_a_stand_in() {
    let template = "Resources:
  Vpc: { Type: AWS::EC2::VPC, Properties: { CidrBlock: 10.9.0.0/16 } }
  Subnet: { Type: AWS::EC2::Subnet, Properties: { VpcId: !Ref Vpc, CidrBlock: 10.9.1.0/24, AvailabilityZone: us-east-1a } }
  Exit: { Type: AWS::EC2::InternetGateway }
  Attached: { Type: AWS::EC2::VPCGatewayAttachment, Properties: { VpcId: !Ref Vpc, InternetGatewayId: !Ref Exit } }
  Table: { Type: AWS::EC2::RouteTable, Properties: { VpcId: !Ref Vpc } }
  Routed: { Type: AWS::EC2::SubnetRouteTableAssociation, Properties: { RouteTableId: !Ref Table, SubnetId: !Ref Subnet } }
  Out:
    Type: AWS::EC2::Route
    DependsOn: Attached
    Properties: { RouteTableId: !Ref Table, DestinationCidrBlock: 0.0.0.0/0, GatewayId: !Ref Exit }
  Provider: { Type: AWS::Lambda::Function }
  Custom: { Type: Custom::Thing, Properties: { ServiceToken: !GetAtt Provider.Arn } }
Outputs: { Answer: { Value: !GetAtt Custom.Anything } }";
    let mut aws = Aws::lagging(20);
    let before = aws.account().resources.clone();
    aws.create("net", template, &[]).unwrap();
    assert_eq!(aws.settle("net"), CreateComplete, "{:#?}", aws.events("net"));
    let made = aws.stack("net").resources;
    let (_, table) = aws.account().resources.table_of(&made["Subnet"].physical_id).unwrap();
    assert_eq!(table.routes["0.0.0.0/0"], made["Exit"].physical_id);
    aws.cfn("DeleteStack", &[("StackName", "net")]).unwrap();
    assert_eq!(aws.settle("net"), DeleteComplete, "{:#?}", aws.events("net"));
    let after = &aws.account().resources;
    assert_eq!(
        (&after.vpcs, &after.route_tables, &after.subnets),
        (&before.vpcs, &before.route_tables, &before.subnets)
    );
}

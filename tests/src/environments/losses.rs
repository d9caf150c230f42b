//! Data in a shared stack, and what depends on the stack from outside.

use serde_json::json;
use stepback_model::report::Outcome::*;
use stepback_sandbox::resources::{Alias, RecordSet};
use stepback_sandbox::sample::*;

use crate::stacks::*;
use crate::stage::*;

const FILES: &str = "data:shop/FileSystem";

fn stores(stage: &Stage) -> usize {
    stage.simulation.resources().data_stores().len()
}

fn physical_id(stage: &Stage, name: &str) -> String {
    stage.stack(SHOP).resources[name].physical_id.clone()
}

async fn add_record(stage: &Stage, name: &str, set: RecordSet) {
    stage.simulation.edit(|all| {
        let zone = all.hosted_zones.values_mut().next().unwrap();
        zone.records.insert(RecordSet { name: format!("{name}.example.com."), ttl: 60, ..set });
    });
    pause(30).await;
}

#[test]
fn the_last_user_takes_a_file_system_along_only_if_that_is_accepted() {
    on_stage_with(with_data_stack(sample_account(), &[(EFS, "web,api")]), lagging(5), async |stage| {
        stage.done(leave("web")).await;
        assert_eq!(losses(stage.run(leave("api")).await), [FILES]);
        assert_eq!(losses(stage.run(with(leave("api"), json!({ "accept": ["data:shop/Other"] }))).await), [FILES]);
        assert_eq!(stores(stage), 1);
        let left = stage.done(with(leave("api"), json!({ "accept": [FILES] }))).await;
        assert!(left.warnings[0].contains("its data would be lost"), "{left:#?}");
        assert_eq!(stores(stage), 0);
    });
}

#[test]
fn undoing_a_join_loses_no_data_unless_that_is_accepted() {
    on_stage_with(with_data_stack(sample_account(), &[]), lagging(5), async |stage| {
        let joined = stage.done(join("api", &[EFS])).await;
        assert_eq!(losses(stage.amend("undo", &joined).await), [FILES]);
        assert_eq!(stores(stage), 1);
        ending(result(&stage.start_on("env-join", json!({ "undo": joined.id, "accept": [FILES] }))).await, Done);
        assert_eq!(stores(stage), 0);
    });
}

#[test]
fn what_is_retained_or_snapshotted_is_no_loss() {
    on_stage(async |stage| {
        let template = with_resources(
            "  Database: { Type: AWS::RDS::DBCluster, Condition: HasFileSystem }
  Writer: { Type: AWS::RDS::DBInstance, Condition: HasFileSystem, Properties: { DBClusterIdentifier: !Ref Database } }",
        );
        stage.deploy_environment(&template, &[(EFS, "api")]).await;
        let left = stage.done(leave("api")).await;
        assert!(left.warnings[0].contains("`shop/FileSystem` is retained"), "{left:#?}");
        assert_eq!(stores(stage), 2);
    });
}

#[test]
fn data_in_a_nested_stack_that_goes_is_a_loss() {
    on_stage(async |stage| {
        let inner = "Resources:
  Orders: { Type: AWS::DynamoDB::Table }
  Archive: { Type: AWS::S3::Bucket, DeletionPolicy: Retain }
  Log: { Type: AWS::Logs::LogGroup }";
        stage.put_template("storage", inner);
        let nested = "  Storage: { Type: AWS::CloudFormation::Stack, Condition: HasFileSystem, Properties: { TemplateURL: storage } }";
        stage.deploy_environment(&with_resources(nested), &[]).await;
        stage.done(join("api", &[EFS])).await;
        assert_eq!(losses(stage.run(leave("api")).await), ["data:shop/Storage/Log", "data:shop/Storage/Orders"]);
    });
}

#[test]
fn a_gateway_does_not_go_from_under_routes_outside_the_stack() {
    on_shop(ENVIRONMENT_TEMPLATE, &[], async |stage| {
        let joined = stage.done(join("jobs", &[NAT])).await;
        stage.done(enable(&[APP_A])).await;
        let route = [format!("route:{APP_A}:0.0.0.0/0")];
        assert_eq!(losses(stage.run(leave("jobs")).await), route);
        assert_eq!(losses(stage.run(join("jobs", &[ALB])).await), route);
        assert_eq!(losses(stage.amend("undo", &joined).await), route);
        stage.done(disable(&[APP_A])).await;
        stage.done(leave("jobs")).await;
    });
}

#[test]
fn the_stacks_own_routes_go_with_it_but_not_those_of_others_on_its_table() {
    on_stage(async |stage| {
        let template = with_resources(&format!(
            "  Subnet: {{ Type: AWS::EC2::Subnet, Properties: {{ VpcId: !Ref Vpc, CidrBlock: 10.0.200.0/24, AvailabilityZone: us-east-1a }} }}
  Table: {{ Type: AWS::EC2::RouteTable, Condition: HasGateways, Properties: {{ VpcId: !Ref Vpc }} }}
  Routed:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: HasGateways
    Properties: {{ RouteTableId: !Ref Table, SubnetId: !Ref Subnet }}
  Out:
    Type: AWS::EC2::Route
    Condition: HasGateways
    Properties: {{ RouteTableId: !Ref Table, DestinationCidrBlock: 0.0.0.0/0, NatGatewayId: !Ref Gateway }}
  Lent:
    Type: AWS::EC2::Route
    Condition: HasGateways
    Properties: {{ RouteTableId: {APP_A_TABLE}, DestinationCidrBlock: 192.0.2.0/24, NatGatewayId: !Ref Gateway }}"
        ));
        stage.deploy_environment(&template, &[(NAT, "jobs")]).await;
        let (table, subnet, before) =
            (physical_id(stage, "Table"), physical_id(stage, "Subnet"), stage.simulation.resources());
        stage.simulation.edit(|all| {
            all.route_tables.values_mut().for_each(|other| drop(other.associations.remove(APP_B)));
            let table = all.route_tables.get_mut(&table).unwrap();
            table.associations.insert(APP_B.into(), "rtbassoc-0f000000000000001".into());
            table.routes.insert("172.16.0.0/12".into(), "tgw-0f000000000000001".into());
        });
        pause(30).await;
        let mut lost = losses(stage.run(leave("jobs")).await);
        let mut expected = [(APP_B, "0.0.0.0/0"), (APP_B, "172.16.0.0/12"), (&subnet, "172.16.0.0/12")]
            .map(|(subnet, destination)| format!("route:{subnet}:{destination}"));
        lost.sort();
        expected.sort();
        assert_eq!(lost, expected);

        stage.simulation.edit(|all| all.route_tables.clone_from(&before.route_tables));
        pause(30).await;
        stage.done(leave("jobs")).await;
        assert!(!stage.simulation.resources().route_tables.contains_key(&table));
    });
}

#[test]
fn no_record_is_left_on_an_address_or_a_load_balancer_that_goes() {
    on_shop(ENVIRONMENT_TEMPLATE, &[(ALB, "api"), (NAT, "api")], async |stage| {
        let host = stage.stack(SHOP).outputs["LoadBalancerDNSName"].value.clone();
        let plain = |kind: &str, value: String| RecordSet {
            r#type: kind.into(),
            values: [value].into(),
            ..RecordSet::default()
        };
        let alias = Some(Alias { zone: "Z35SXDOTRQ7X7K".into(), name: format!("dualstack.{host}.") });
        add_record(stage, "alias", RecordSet { r#type: "A".into(), alias, ..RecordSet::default() }).await;
        add_record(stage, "cname", plain("CNAME", host.clone())).await;
        add_record(stage, "other", plain("CNAME", format!("x{host}"))).await;
        add_record(stage, "out", plain("A", physical_id(stage, "GatewayAddress"))).await;
        let lost = losses(stage.run(leave("api")).await);
        assert_eq!(lost, ["dns:alias.example.com", "dns:cname.example.com", "dns:out.example.com"]);
    });
}

#[test]
fn a_denied_read_is_not_taken_for_no_dependants() {
    for fault in ["route53:*:deny", "ec2:DescribeRouteTables:deny"] {
        on_shop(ENVIRONMENT_TEMPLATE, &[(NAT, "api")], async |stage| {
            stage.set_faults(&[fault]);
            ending(stage.run(leave("api")).await, Refused);
            assert!(stage.simulation.with_account(|account| account.change_sets.is_empty()));
        });
    }
}

#[test]
fn an_address_is_not_released_from_a_server_outside_the_stack() {
    on_stage(async |stage| {
        let template = with_resources("  Spare: { Type: AWS::EC2::EIP, Condition: HasGateways }");
        stage.deploy_environment(&template, &[(NAT, "api")]).await;
        let ip = physical_id(stage, "Spare");
        stage.done(json!({ "workflow": "eip-attach", "address": ip, "target": WEB, "allow_managed": true })).await;
        assert_eq!(losses(stage.run(leave("api")).await), [format!("address:{ip}")]);
    });
}

#[test]
fn an_export_that_another_stack_imports_refuses_the_leave_before_it_fails() {
    on_stage(async |stage| {
        let exported = "Value: !Ref InternalZone\n    Export: { Name: zone }";
        let template = edited(ENVIRONMENT_TEMPLATE, "Value: !Ref InternalZone", exported);
        stage.deploy_environment(&template, &[("InternalALBWorkloads", "api")]).await;
        stage
            .deploy("admin", "Resources: { A: { Type: X::Y::Z, Properties: { Zone: !ImportValue zone } } }", &[])
            .await;
        assert_eq!(stage.refusal(leave("api")).await, ["ExportInUse"]);
        stage.delete_stack("admin").await;
        stage.done(leave("api")).await;
    });
}

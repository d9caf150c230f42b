//! Building a network and taking it apart.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use stepback_sandbox::Caller;
use stepback_sandbox::resources::*;
use stepback_sandbox::sample::*;

use crate::aws::Aws;

const NEW_VPC: &str = "CreateVpc&CidrBlock=10.1.0.0/16";

fn in_vpc(vpc: &str) -> String {
    format!("Filter.1.Name=vpc-id&Filter.1.Value.1={vpc}")
}

#[test]
fn a_network_comes_apart_only_in_order_and_leaves_nothing() {
    let mut aws = Aws::lagging(0);
    aws.wait(3600);
    let mut before = Resources::clone(&aws.account().resources);
    let vpc = aws.field(NEW_VPC, "vpcId");
    assert_eq!(aws.field(&format!("DescribeVpcs&VpcId.1={vpc}"), "state"), "pending");
    let subnet = aws.field(&format!("CreateSubnet&VpcId={vpc}&CidrBlock=10.1.0.0/24"), "subnetId");
    assert_eq!(aws.fields(&format!("DescribeNetworkAcls&{}", in_vpc(&vpc)), "subnetId"), [subnet.as_str()]);
    let table = aws.field(&format!("DescribeRouteTables&{}", in_vpc(&vpc)), "routeTableId");
    let gateway = aws.field("CreateInternetGateway", "internetGatewayId");
    let pair = format!("InternetGatewayId={gateway}&VpcId={vpc}");
    let route = format!("CreateRoute&RouteTableId={table}&DestinationCidrBlock=0.0.0.0/0&GatewayId={gateway}");
    assert_eq!(aws.error(&route), "InvalidParameterValue");
    assert_eq!(aws.error(&format!("AttachInternetGateway&{pair}")), "");
    assert_eq!(aws.error(&format!("AttachInternetGateway&{pair}")), "Resource.AlreadyAssociated");
    assert_eq!(aws.error(&route), "");
    let nat = aws.field(&format!("CreateNatGateway&SubnetId={subnet}&AllocationId={IDLE_ADDRESS}"), "natGatewayId");
    aws.wait(120);
    assert_eq!(aws.field(&format!("DescribeVpcs&VpcId.1={vpc}"), "state"), "available");

    let steps = [
        format!("DeleteSubnet&SubnetId={subnet}"),
        format!("DetachInternetGateway&{pair}"),
        format!("DeleteInternetGateway&InternetGatewayId={gateway}"),
        format!("DeleteVpc&VpcId={vpc}"),
    ];
    steps.iter().for_each(|step| assert_eq!(aws.error(step), "DependencyViolation", "{step}"));
    aws.call(&format!("DeleteNatGateway&NatGatewayId={nat}"));
    while aws.field("DescribeNatGateways", "state") == "deleting" {
        aws.wait(1);
    }
    assert_eq!(aws.error(&steps[0]), "DependencyViolation", "the gateway's interface lingers");
    aws.wait(4000);
    steps.iter().for_each(|step| assert_eq!(aws.error(step), "", "{step}"));
    before.addresses.clone_from(&aws.account().resources.addresses);
    assert_eq!(*aws.account().resources, before);
}

#[test]
fn networks_give_ec2_s_own_errors() {
    let subnet = format!("CreateSubnet&VpcId={VPC}&CidrBlock=");
    let modify = format!("ModifyVpcAttribute&VpcId={VPC}&EnableDnsSupport.Value=true");
    let cases = [
        ("CreateVpc&CidrBlock=10.0.0.0/15".to_owned(), "InvalidVpc.Range"),
        ("CreateVpc&CidrBlock=ten".to_owned(), "InvalidParameterValue"),
        (format!("{NEW_VPC}&ClientToken=t"), "UnsupportedOperation"),
        (format!("{subnet}10.0.0.128/25"), "InvalidSubnet.Conflict"),
        (format!("{subnet}10.2.0.0/24"), "InvalidSubnet.Range"),
        (format!("{subnet}10.0.9.0/29"), "InvalidSubnet.Range"),
        (format!("{subnet}10.0.9.0/24&AvailabilityZone=us-east-1z"), "InvalidParameterValue"),
        (format!("{modify}&EnableDnsHostnames.Value=true"), "InvalidParameterCombination"),
        (format!("DetachInternetGateway&InternetGatewayId={INTERNET_GATEWAY}&VpcId={VPC}"), "DependencyViolation"),
        ("DeleteInternetGateway&InternetGatewayId=igw-0".to_owned(), "InvalidInternetGatewayID.NotFound"),
        (format!("DescribeEgressOnlyInternetGateways&{}", in_vpc(VPC)), "InvalidParameterValue"),
        ("DescribeRouteTables&MaxResults=101".to_owned(), "InvalidParameterValue"),
        (format!("DescribeVpcs&MaxResults=5&VpcId.1={VPC}"), "InvalidParameterCombination"),
    ];
    for (call, code) in cases {
        assert_eq!(Aws::lagging(0).error(&call), code, "{call}");
    }
}

#[test]
fn the_fifth_vpc_is_the_last_and_service_quotas_says_so() {
    let mut aws = Aws::lagging(0);
    assert_eq!([(); 5].map(|()| aws.error(NEW_VPC)), ["", "", "", "", "VpcLimitExceeded"]);
    let quota =
        aws.json("ServiceQuotasV20190624.GetServiceQuota", &json!({ "ServiceCode": "vpc", "QuotaCode": VPC_QUOTA }));
    assert_eq!(quota["Quota"]["Value"], 5.0);
}

#[test]
fn attributes_and_tags_are_read_back() {
    let mut aws = Aws::lagging(0);
    let read = format!("DescribeVpcAttribute&VpcId={VPC}&Attribute=enableDnsHostnames");
    assert_eq!(aws.field(&read, "value"), "false");
    aws.call(&format!("ModifyVpcAttribute&VpcId={VPC}&EnableDnsHostnames.Value=true"));
    assert_eq!(aws.field(&read, "value"), "true");
    aws.call(&format!("CreateTags&ResourceId.1={INTERNET_GATEWAY}&Tag.1.Key=team&Tag.1.Value=web"));
    assert_eq!(aws.fields("DescribeInternetGateways&Filter.1.Name=tag:team&Filter.1.Value.1=w*", "vpcId"), [VPC]);
    assert_eq!(aws.fields("DescribeAvailabilityZones", "zoneName").len(), 6);
}

#[test]
fn a_group_stays_while_a_rule_or_a_lingering_interface_names_it() {
    let mut aws = Aws::lagging(0);
    let group = |name: &str, peer: &str| SecurityGroup {
        vpc: VPC.into(),
        name: name.into(),
        rules: [(format!("sgr-{name}"), Rule { peer: peer.into(), ..Rule::default() })].into(),
        ..SecurityGroup::default()
    };
    let lingering = Interface {
        subnet: APP_A.into(),
        groups: ["sg-b".into()].into(),
        gone_at: Some(aws.now + std::time::Duration::from_secs(600)),
        ..Interface::default()
    };
    let all = aws.account().resources_mut();
    all.security_groups.extend([("sg-a".into(), group("default", "sg-b")), ("sg-b".into(), group("b", "sg-b"))]);
    all.interfaces.insert("eni-1".into(), lingering);

    assert_eq!(aws.error("DeleteSecurityGroup&GroupId=sg-a"), "CannotDelete");
    let rules = "DescribeSecurityGroupRules&Filter.1.Name=group-id&Filter.1.Value.1=sg-a";
    assert_eq!(aws.fields(rules, "groupId"), ["sg-a", "sg-b"]);
    let rule = "GroupId=sg-a&SecurityGroupRuleId.1=sgr-default";
    assert_eq!(aws.error(&format!("RevokeSecurityGroupEgress&{rule}")), "InvalidSecurityGroupRuleId.NotFound");
    assert_eq!(aws.error("DeleteSecurityGroup&GroupId=sg-b"), "DependencyViolation");
    assert_eq!(aws.error(&format!("RevokeSecurityGroupIngress&{rule}")), "");
    assert_eq!(aws.error("DeleteSecurityGroup&GroupId=sg-b"), "DependencyViolation");
    aws.wait(600);
    assert_eq!(aws.error("DeleteSecurityGroup&GroupId=sg-b"), "");
}

#[test]
fn a_hidden_interface_is_listed_only_on_request() {
    let mut aws = Aws::lagging(0);
    let hidden = Interface { subnet: APP_A.into(), is_hidden: true, ..Interface::default() };
    aws.account().resources_mut().interfaces = [("eni-1".into(), hidden)].into();
    assert!(aws.fields("DescribeNetworkInterfaces", "networkInterfaceId").is_empty());
    assert_eq!(aws.fields("DescribeNetworkInterfaces&IncludeManagedResources=true", "networkInterfaceId"), ["eni-1"]);
}

#[test]
fn a_shared_vpc_shows_its_owner_and_takes_no_writes() {
    let mut aws = Aws::lagging(0);
    aws.account().resources_mut().vpcs.values_mut().for_each(|vpc| vpc.owner = Some("999999999999".into()));
    assert_eq!(aws.field("DescribeSubnets", "ownerId"), "999999999999");
    assert_eq!(aws.error(&format!("DeleteSubnet&SubnetId={APP_A}")), "UnauthorizedOperation");
    assert_eq!(aws.error(&format!("CreateRouteTable&VpcId={VPC}")), "UnauthorizedOperation");
}

#[test]
fn a_tagged_create_needs_leave_to_tag_as_well() {
    let create = json!({ "Effect": "Allow", "Action": "ec2:CreateVpc", "Resource": "arn:*:vpc/*" });
    let tag = |action| {
        let condition = json!({ "StringEquals": { "ec2:CreateAction": action } });
        json!({ "Effect": "Allow", "Action": "ec2:CreateTags", "Resource": "arn:*:vpc/*", "Condition": condition })
    };
    let params = [
        ("CidrBlock", "10.1.0.0/16"),
        ("TagSpecification.1.ResourceType", "vpc"),
        ("TagSpecification.1.Tag.1.Key", "a"),
    ];
    let outcomes = ["CreateSubnet", "CreateVpc"].map(|action| {
        let caller = Caller { policy: Some(json!({ "Statement": [create, tag(action)] }).into()), ..Caller::default() };
        let mut aws = Aws::lagging(0);
        aws.sandbox.call(aws.now, &caller, "ec2", "CreateVpc", &params)
    });
    assert!(outcomes[0].as_ref().is_err_and(|error| error.starts_with("UnauthorizedOperation: ")));
    assert!(outcomes[1].is_ok());
}

#[test]
fn ten_thousand_instances_are_listed_once_each_without_copying_the_account() {
    let mut aws = Aws::lagging(0);
    let all = aws.account().resources_mut();
    for number in 0..10_000 {
        let id = format!("i-1{number:016}");
        let interface = Interface { subnet: APP_A.into(), instance: Some(id.clone()), ..Interface::default() };
        all.interfaces.insert(interface_of(&id), interface);
        all.instances.insert(id, Instance::default());
    }
    let (mut seen, mut token) = (BTreeSet::new(), Some(String::new()));
    while let Some(next) = token {
        let page = aws.call(&format!("DescribeInstances&{}&NextToken={next}", in_vpc(VPC)));
        assert!(stepback_sandbox::texts_of(&page, "networkInterfaceId").into_iter().all(|id| seen.insert(id)));
        token = stepback_sandbox::texts_of(&page, "nextToken").pop();
    }
    assert_eq!(seen.len(), 10_003);
    let log = aws.sandbox.take_log();
    assert!(log.len() <= 21 && log.iter().all(|call| Arc::ptr_eq(&call.after, &log[0].before)));
}

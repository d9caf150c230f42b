//! The sandbox must be as unkind as AWS. These tests call it as an SDK would.

use stepback_sandbox::sample::*;
use stepback_sandbox::{Caller, Request};

use crate::aws::Aws;

#[test]
fn a_new_address_comes_and_goes_in_reads_until_the_lag_has_passed() {
    let mut ec2 = Aws::lagging(20);
    let id = ec2.field("AllocateAddress", "allocationId");
    let read = format!("DescribeAddresses&AllocationId.1={id}");
    ec2.wait(15);
    let seen: Vec<String> = (0..40).map(|_| ec2.call(&read)).collect();
    assert!(
        seen.windows(2).any(|pair| !pair[0].contains("NotFound") && pair[1].contains("InvalidAllocationID.NotFound"))
    );
    assert!(seen.iter().any(|body| body.contains("<allocationId>") && !body.contains("<publicIp>")));
    ec2.wait(5);
    assert!((0..40).all(|_| !ec2.field(&read, "publicIp").is_empty()));
}

#[test]
fn every_allocation_counts_even_if_its_reply_is_lost() {
    let mut ec2 = Aws::lagging(0);
    ec2.sandbox.set_faults(["ec2:AllocateAddress:lose-reply@1-3".parse().expect("a fault")]);
    assert_eq!([(); 3].map(|()| ec2.call("AllocateAddress")), ["lost"; 3]);
    assert_eq!(ec2.error("AllocateAddress"), "AddressLimitExceeded");
}

#[test]
fn an_association_steals_unless_told_not_to_and_its_old_id_is_stale() {
    let mut ec2 = Aws::lagging(0);
    let take = format!("AssociateAddress&AllocationId={API_ADDRESS}&InstanceId={STANDBY}");
    assert_eq!(ec2.error(&format!("{take}&AllowReassociation=false")), "Resource.AlreadyAssociated");
    assert_eq!(ec2.error(&take), "");
    assert_eq!(
        ec2.error("DisassociateAddress&AssociationId=eipassoc-0c000000000000001"),
        "InvalidAssociationID.NotFound"
    );
}

#[test]
fn an_address_in_use_is_released_only_in_a_default_vpc() {
    let mut ec2 = Aws::lagging(0);
    let release = format!("ReleaseAddress&AllocationId={API_ADDRESS}");
    assert_eq!(ec2.error(&release), "InvalidIPAddress.InUse");
    ec2.account().resources_mut().vpcs.values_mut().for_each(|vpc| vpc.is_default = true);
    assert_eq!(ec2.error(&release), "");
}

#[test]
fn a_gateway_takes_its_time_holds_its_address_and_leaves_a_blackhole() {
    let mut ec2 = Aws::lagging(0);
    let create = format!("CreateNatGateway&SubnetId={PUBLIC_A}&AllocationId={IDLE_ADDRESS}&ClientToken=t");
    let id = ec2.field(&create, "natGatewayId");
    assert_eq!(ec2.field(&create, "natGatewayId"), id);
    assert_eq!(ec2.error(&create.replace(PUBLIC_A, PUBLIC_B)), "IdempotentParameterMismatch");
    ec2.wait(79);
    assert_eq!(ec2.field("DescribeNatGateways", "state"), "pending");
    ec2.wait(41);
    assert_eq!(ec2.field("DescribeNatGateways", "state"), "available");

    ec2.call(&format!("CreateRoute&RouteTableId={APP_A_TABLE}&DestinationCidrBlock=0.0.0.0/0&NatGatewayId={id}"));
    ec2.call(&format!("DeleteNatGateway&NatGatewayId={id}"));
    while ec2.field("DescribeNatGateways", "state") == "deleting" {
        ec2.wait(1);
    }
    assert_eq!(ec2.error(&format!("ReleaseAddress&AllocationId={IDLE_ADDRESS}")), "AuthFailure");
    assert_eq!(ec2.field(&format!("DescribeRouteTables&RouteTableId.1={APP_A_TABLE}"), "state"), "blackhole");
}

#[test]
fn a_gateway_on_a_held_address_is_accepted_and_then_fails() {
    let mut ec2 = Aws::lagging(0);
    assert_eq!(
        ec2.field(&format!("CreateNatGateway&SubnetId={PUBLIC_A}&AllocationId={API_ADDRESS}"), "state"),
        "pending"
    );
    ec2.wait(60);
    assert_eq!(ec2.field("DescribeNatGateways", "failureCode"), "Resource.AlreadyAssociated");
}

#[test]
fn routing_gives_ec2_s_own_errors() {
    let route = format!("RouteTableId={PUBLIC_TABLE}&DestinationCidrBlock=");
    let cases = [
        (format!("CreateRoute&{route}0.0.0.0/0&VpcPeeringConnectionId={PEERING}"), "RouteAlreadyExists"),
        (format!("CreateRoute&{route}0.0.0.0/0&GatewayId={INTERNET_GATEWAY}"), ""),
        (format!("CreateRoute&{route}10.5.0.0/16&NatGatewayId=nat-0"), "InvalidNatGatewayID.NotFound"),
        (format!("ReplaceRoute&{route}10.5.0.0/16&GatewayId={INTERNET_GATEWAY}"), "InvalidParameterValue"),
        (format!("DeleteRoute&{route}10.5.0.0/16"), "InvalidRoute.NotFound"),
        (format!("DeleteRouteTable&RouteTableId={APP_A_TABLE}"), "DependencyViolation"),
        (format!("AssociateRouteTable&RouteTableId={APP_A_TABLE}&SubnetId={APP_B}"), "Resource.AlreadyAssociated"),
        ("DescribeSubnets&Filter.1.Name=nonsense".to_owned(), "InvalidParameterValue"),
    ];
    for (call, code) in cases {
        assert_eq!(Aws::lagging(0).error(&call), code, "{call}");
    }
}

#[test]
fn lists_come_in_pages_and_bursts_are_throttled() {
    let mut ec2 = Aws::lagging(0);
    let token = ec2.field("DescribeSubnets", "nextToken");
    assert_eq!(ec2.call(&format!("DescribeSubnets&NextToken={token}")).matches("<subnetId>").count(), 2);
    assert_eq!(
        (0..12).filter(|_| ec2.error("DeleteNatGateway&NatGatewayId=nat-0") == "RequestLimitExceeded").count(),
        2
    );
}

#[test]
fn a_malformed_request_gets_an_error() {
    let targets = [
        "DynamoDB_20120810.PutItem",
        "DynamoDB_20120810.Query",
        "DynamoDB_20120810.CreateTable",
        "AWSEvents.PutEvents",
        "Other.Call",
        "",
    ];
    let paths = ["/".to_owned(), format!("/2013-04-01/hostedzone/{HOSTED_ZONE}/rrset"), "/2013-04-01/".to_owned()];
    for (target, path) in targets.iter().flat_map(|target| paths.iter().map(move |path| (target, path))) {
        for body in [
            &b"[]"[..],
            b"7",
            b"\xff",
            b"<a>",
            b"Action=CreateRoute&Version=2016-11-15",
            br#"{"TableName":"t","Entries":{}}"#,
        ] {
            let request = Request {
                method: "POST".into(),
                path: path.clone(),
                query: "%".into(),
                target: Some(target.to_string()),
                body: body.into(),
            };
            let mut ec2 = Aws::lagging(0);
            ec2.account().ensure_table("t", "pk", "sk");
            assert!(
                ec2.sandbox.answer(ec2.now, &Caller::default(), &request).is_some_and(|reply| reply.status >= 400),
                "{request:?}"
            );
        }
    }
}

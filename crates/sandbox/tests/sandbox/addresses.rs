//! Elastic IPs on servers that are not simple, and in zones that are not the region's.

use stepback_sandbox::resources::*;
use stepback_sandbox::sample::*;

use crate::aws::Aws;

fn associate(aws: &mut Aws, address: &str, instance: &str, more: &str) -> String {
    let call = format!("AssociateAddress&AllocationId={address}&NetworkInterfaceId={}{more}", interface_of(instance));
    aws.field(&call, "associationId")
}

#[test]
fn another_auto_assigned_ip_comes_back_only_to_a_simple_running_instance() {
    type Change = fn(&mut Aws);
    let cases: [(Change, bool); 4] = [
        (|_| (), true),
        (|aws| aws.all().instances.get_mut(WEB).unwrap().stopped = true, false),
        (
            |aws| {
                let second = Interface { instance: Some(WEB.into()), device_index: 1, ..Interface::default() };
                aws.all().interfaces.insert("eni-second".into(), second);
            },
            false,
        ),
        (
            |aws| {
                aws.all().interfaces.get_mut(&interface_of(WEB)).unwrap().secondary_ips.insert("10.0.0.20".into());
                associate(aws, API_ADDRESS, WEB, "&PrivateIpAddress=10.0.0.20");
            },
            false,
        ),
    ];
    for (index, (change, comes_back)) in cases.into_iter().enumerate() {
        let mut aws = Aws::lagging(0);
        let first = aws.all().interfaces[&interface_of(WEB)].auto_public_ip.clone();
        let association = associate(&mut aws, IDLE_ADDRESS, WEB, "");
        change(&mut aws);
        assert_eq!(aws.error(&format!("DisassociateAddress&AssociationId={association}")), "");
        let now = &aws.all().interfaces[&interface_of(WEB)].auto_public_ip;
        assert!(now.is_some() == comes_back && *now != first, "case {index}");
    }
}

#[test]
fn each_private_ip_has_its_own_public_one() {
    let mut aws = Aws::lagging(0);
    assert_eq!(associate(&mut aws, IDLE_ADDRESS, WEB, "&PrivateIpAddress=10.0.0.20"), "");
    aws.all().interfaces.get_mut(&interface_of(WEB)).unwrap().secondary_ips.insert("10.0.0.20".into());
    associate(&mut aws, IDLE_ADDRESS, WEB, "&PrivateIpAddress=10.0.0.20");
    let read = format!("DescribeNetworkInterfaces&NetworkInterfaceId.1={}", interface_of(WEB));
    assert_eq!(aws.fields(&read, "ipOwnerId"), ["amazon", "amazon", ACCOUNT]);
    assert_eq!(aws.field(&format!("DescribeAddresses&AllocationId.1={IDLE_ADDRESS}"), "privateIpAddress"), "10.0.0.20");
}

#[test]
fn a_dual_stack_name_keeps_the_last_address_on_and_reverse_dns_locks_one() {
    let mut aws = Aws::lagging(0);
    aws.all().interfaces.get_mut(&interface_of(API)).unwrap().dual_stack_dns_name = true;
    assert_eq!(aws.error("DisassociateAddress&AssociationId=eipassoc-0c000000000000001"), "OperationNotPermitted");
    aws.all().addresses.get_mut(IDLE_ADDRESS).unwrap().ptr_record = Some("mail.example.com.".into());
    assert_eq!(aws.fields("DescribeAddressesAttribute&Attribute=domain-name", "ptrRecord"), ["mail.example.com."]);
    assert_eq!(aws.error(&format!("ReleaseAddress&AllocationId={IDLE_ADDRESS}")), "InvalidAddress.Locked");
}

#[test]
fn an_address_serves_only_its_own_border_group() {
    let mut aws = Aws::lagging(0);
    let allocate = "AllocateAddress&NetworkBorderGroup=us-east-1-bos-1";
    assert_eq!(aws.error(allocate), "InvalidParameterValue");
    aws.all().subnets.get_mut(PUBLIC_B).unwrap().zone = "us-east-1-bos-1a".into();
    let zones = "DescribeAvailabilityZones&Filter.1.Name=zone-type&Filter.1.Value.1=local-zone";
    assert_eq!(aws.fields(zones, "networkBorderGroup"), ["us-east-1-bos-1"]);
    let local = aws.field(allocate, "allocationId");
    let errors = [(IDLE_ADDRESS, STANDBY), (&local, WEB), (&local, STANDBY)].map(|(address, instance)| {
        aws.error(&format!("AssociateAddress&AllocationId={address}&InstanceId={instance}"))
    });
    assert_eq!(errors, ["OperationNotPermitted", "OperationNotPermitted", ""]);
    aws.call(&format!("CreateNatGateway&SubnetId={PUBLIC_B}&AllocationId={IDLE_ADDRESS}"));
    aws.wait(120);
    assert_eq!(aws.field("DescribeNatGateways", "state"), "failed");
}

#[test]
fn a_private_gateway_has_no_address() {
    let mut aws = Aws::lagging(0);
    let create = format!("CreateNatGateway&SubnetId={APP_A}&ConnectivityType=private");
    assert_eq!(aws.error(&format!("{create}&AllocationId={IDLE_ADDRESS}")), "InvalidParameterCombination");
    aws.call(&create);
    aws.wait(120);
    let seen = ["state", "connectivityType", "allocationId"].map(|name| aws.field("DescribeNatGateways", name));
    assert_eq!(seen, ["available", "private", ""]);
}

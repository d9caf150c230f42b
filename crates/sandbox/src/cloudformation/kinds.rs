//! What is known about types of resource. Any other type takes a few seconds and is never replaced.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::Account;
use crate::conditions::delay;
use crate::resources::stacks::StackResource;
use crate::world::World;

/// Each type after `AWS::`, how its physical id is made, and the properties that force a replacement.
#[rustfmt::skip]
const KINDS: &[(&str, Id, &str)] = &[
    ("CertificateManager::Certificate", Id::Arn, "DomainName SubjectAlternativeNames"),
    ("DynamoDB::Table", Id::Named("TableName"), "TableName KeySchema"),
    ("EC2::InternetGateway", Id::Prefixed("igw-"), ""),
    ("EC2::NatGateway", Id::Prefixed("nat-"), "SubnetId AllocationId ConnectivityType"),
    ("EC2::Route", Id::Generated, "RouteTableId DestinationCidrBlock DestinationIpv6CidrBlock"),
    ("EC2::RouteTable", Id::Prefixed("rtb-"), "VpcId"),
    ("EC2::SecurityGroup", Id::Prefixed("sg-"), "GroupName GroupDescription VpcId"),
    ("EC2::Subnet", Id::Prefixed("subnet-"), "VpcId CidrBlock AvailabilityZone"),
    ("EC2::SubnetRouteTableAssociation", Id::Prefixed("rtbassoc-"), "SubnetId RouteTableId"),
    ("EC2::VPC", Id::Prefixed("vpc-"), "CidrBlock"),
    ("ECS::Cluster", Id::Named("ClusterName"), "ClusterName"),
    ("ECS::Service", Id::ArnBelow("Cluster"), "Cluster ServiceName"),
    ("EFS::FileSystem", Id::Prefixed("fs-"), "Encrypted KmsKeyId PerformanceMode"),
    ("EFS::MountTarget", Id::Prefixed("fsmt-"), "FileSystemId SubnetId"),
    ("ElasticLoadBalancingV2::Listener", Id::Arn, "LoadBalancerArn"),
    ("ElasticLoadBalancingV2::LoadBalancer", Id::Arn, "Name Scheme Type"),
    ("ElasticLoadBalancingV2::TargetGroup", Id::Arn, "Name Port Protocol TargetType VpcId"),
    ("IAM::Role", Id::Named("RoleName"), "RoleName Path"),
    ("Lambda::Function", Id::Named("FunctionName"), "FunctionName"),
    ("Logs::LogGroup", Id::Named("LogGroupName"), "LogGroupName"),
    ("Route53::HostedZone", Id::Prefixed("Z"), "Name"),
    ("Route53::RecordSet", Id::Named("Name"), "Name"),
    ("S3::Bucket", Id::Named("BucketName"), "BucketName"),
    ("SNS::Topic", Id::Arn, "TopicName"),
    ("SSM::Parameter", Id::Named("Name"), "Name"),
    ("SQS::Queue", Id::Named("QueueName"), "QueueName FifoQueue"),
];

enum Id {
    Generated,
    Prefixed(&'static str),
    /// This property, if it is set.
    Named(&'static str),
    Arn,
    /// An ARN whose path begins with this property.
    ArnBelow(&'static str),
}

fn kind(resource: &StackResource) -> (&'static Id, &'static str) {
    let known = KINDS.iter().find(|(name, ..)| resource.r#type.strip_prefix("AWS::") == Some(name));
    known.map_or((&Id::Generated, ""), |(_, id, fixed)| (id, fixed))
}

pub fn is_fixed(resource: &StackResource, property: &str) -> bool {
    kind(resource).1.split(' ').any(|fixed| fixed == property)
}

pub fn changed_properties<'a>(old: &'a StackResource, new: &'a StackResource) -> BTreeSet<&'a String> {
    let names =
        [old, new].into_iter().filter_map(|resource| resource.properties.as_object()).flat_map(|own| own.keys());
    names.filter(|name| old.properties[*name] != new.properties[*name]).collect()
}

/// Whether two versions of a resource differ in anything that CloudFormation does not pass to the resource's service.
pub fn differ_in_attributes(old: &StackResource, new: &StackResource) -> bool {
    (&old.metadata, old.is_retained, old.is_retained_when_replaced)
        != (&new.metadata, new.is_retained, new.is_retained_when_replaced)
}

/// The name that CloudFormation makes up.
pub fn generated_name(world: &mut World, stack: &str, logical_id: &str) -> String {
    format!("{stack}-{logical_id}-{}", world.new_id("")[1..13].to_uppercase())
}

fn arn(account: &Account, resource: &StackResource, name: &str) -> String {
    let path = resource.r#type.to_lowercase();
    let (service, kind) = path.trim_start_matches("aws::").split_once("::").unwrap_or(("unknown", "resource"));
    match service {
        "iam" => format!("arn:aws:iam::{}:{kind}/{name}", account.id),
        "lambda" => account.arn(service, &format!("{kind}:{name}")),
        "s3" => format!("arn:aws:s3:::{name}"),
        _ => account.arn(service.trim_end_matches("v2"), &format!("{kind}/{name}")),
    }
}

pub fn physical_id(world: &mut World, stack: &str, logical_id: &str, resource: &StackResource) -> String {
    match kind(resource).0 {
        Id::Prefixed(prefix) => world.new_id(prefix),
        Id::Named(property) => resource.properties[property]
            .as_str()
            .map_or_else(|| generated_name(world, stack, logical_id), str::to_owned),
        Id::Generated => generated_name(world, stack, logical_id),
        Id::ArnBelow(property) => {
            let parent =
                resource.properties[property].as_str().and_then(|own| own.rsplit('/').next()).unwrap_or("default");
            let name = generated_name(world, stack, logical_id);
            arn(&world.account, resource, &format!("{parent}/{name}"))
        }
        Id::Arn => {
            let name = generated_name(world, stack, logical_id);
            arn(&world.account, resource, &name)
        }
    }
}

/// Makes up a value for any attribute, from the resource's physical id.
pub fn attribute(account: &Account, resource: &StackResource, name: &str) -> Value {
    let id = &resource.physical_id;
    let short = id.rsplit('/').next().unwrap_or(id);
    match name {
        _ if name.ends_with("Arn") && id.starts_with("arn:") => json!(id),
        _ if name.ends_with("Arn") => json!(arn(account, resource, id)),
        "DNSName" => json!(format!("{}.{}.elb.amazonaws.com", short.to_lowercase(), account.region)),
        "NameServers" => (1..=4).map(|number| format!("ns-{number}.{}.example.net", short.to_lowercase())).collect(),
        "Id" | "GroupId" | "FileSystemId" => json!(id),
        _ => json!(format!("{short}-{name}")),
    }
}

pub fn duration(resource: &StackResource) -> RangeInclusive<u64> {
    match resource.r#type.as_str() {
        "AWS::EC2::NatGateway" => delay::GATEWAY_CREATION,
        "AWS::ElasticLoadBalancingV2::LoadBalancer" => delay::LOAD_BALANCER,
        _ => delay::STACK_RESOURCE,
    }
}

//! What IAM is asked about each of EC2's writes.

use super::Params;
use crate::Account;
use crate::iam::Access;
use crate::resources::Tags;

const ID_PARAMETERS: [&str; 6] =
    ["AllocationId", "InstanceId", "NetworkInterfaceId", "RouteTableId", "SubnetId", "VpcId"];

pub fn accesses(account: &Account, name: &str, params: &Params) -> Vec<Access> {
    let action = format!("ec2:{name}");
    let mut accesses: Vec<Access> =
        named_ids(account, name, params).into_iter().map(|id| on_existing(account, &action, id)).collect();
    accesses = accesses.into_iter().map(|access| with_request_tags(access, &params.tags("Tag"))).collect();

    let created = match name {
        "AllocateAddress" => "elastic-ip/*",
        "CreateNatGateway" => "natgateway/*",
        "CreateRouteTable" => "route-table/*",
        _ if accesses.is_empty() => "*/*",
        _ => return accesses,
    };
    let tags = params.tags("TagSpecification.1.Tag");
    let on_created = |action: &str| with_request_tags(Access::new(action, account.arn("ec2", created)), &tags);
    accesses.push(on_created(&action));
    accesses.extend((!tags.is_empty()).then(|| on_created("ec2:CreateTags").with("ec2:CreateAction", name)));
    accesses
}

fn named_ids<'a>(account: &'a Account, name: &str, params: &'a Params) -> Vec<&'a str> {
    let resources = &account.resources;
    let parameters: &[&str] = match name {
        "CreateRoute" | "ReplaceRoute" => &["RouteTableId"],
        "DeleteNatGateway" => &["NatGatewayId"],
        _ => &ID_PARAMETERS,
    };
    let mut ids: Vec<&str> =
        parameters.iter().filter_map(|parameter| params.get(parameter)).chain(params.list("ResourceId")).collect();
    if name == "CreateNatGateway" {
        ids.extend(params.get("SubnetId").and_then(|id| Some(resources.subnets.get(id)?.vpc.as_str())));
    }
    if let Some(association) = params.get("AssociationId") {
        for (id, address) in &resources.addresses {
            let held = address.association.iter().filter(|held| held.id == association);
            ids.extend(held.flat_map(|held| [id.as_str(), held.interface.as_str()]));
        }
        for (id, table) in &resources.route_tables {
            let held = table.associations.iter().filter(|(_, held)| *held == association);
            ids.extend(held.flat_map(|(subnet, _)| [id.as_str(), subnet.as_str()]));
        }
    }
    ids
}

fn on_existing(account: &Account, action: &str, id: &str) -> Access {
    let kind = match id.split('-').next().unwrap_or_default() {
        "eipalloc" => "elastic-ip",
        "eni" => "network-interface",
        "i" => "instance",
        "nat" => "natgateway",
        "rtb" => "route-table",
        other => other,
    };
    let access = Access::new(action, account.arn("ec2", &format!("{kind}/{id}")));
    let tags = account.resources.tags(id).into_iter().flatten();
    tags.fold(access, |access, (key, value)| access.with(&format!("aws:ResourceTag/{key}"), value))
}

fn with_request_tags(access: Access, tags: &Tags) -> Access {
    tags.iter().fold(access, |access, (key, value)| {
        access.with(&format!("aws:RequestTag/{key}"), value).with("aws:TagKeys", key)
    })
}

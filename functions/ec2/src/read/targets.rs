//! Instances and interfaces.

use stepback_action::Context;
use stepback_aws::{Classify, present};
use stepback_model::error::Result;
use stepback_model::facts::{Seat, Target};
use stepback_model::ids::{InstanceId, InterfaceId, TargetId};

use super::filter;
use crate::ec2;

pub const INSTANCE_PERMISSIONS: &[&str] = &["ec2:DescribeInstances"];
pub const PERMISSIONS: &[&str] =
    &["ec2:DescribeInstances", "ec2:DescribeNetworkInterfaces", "ec2:DescribeInternetGateways"];

pub async fn target(cx: &Context, id: &TargetId) -> Result<Option<Target>> {
    let mut found = match id {
        TargetId::Instance(id) => instance(cx, id).await?,
        TargetId::Interface(id) => interface(cx, id).await?,
    };
    if let Some(Target { vpc: Some(vpc), has_internet_gateway, .. }) = &mut found {
        let pages = ec2(cx)
            .describe_internet_gateways()
            .filters(filter("attachment.vpc-id", [&vpc]))
            .into_paginator()
            .items()
            .send();
        let gateways = pages.try_collect().await.classify()?;
        *has_internet_gateway = gateways
            .iter()
            .flat_map(|gateway| gateway.attachments())
            .any(|attachment| attachment.vpc_id() == Some(vpc.as_str()));
    }
    Ok(found)
}

/// The instance, without regard to its VPC's internet gateway.
pub async fn instance(cx: &Context, id: &InstanceId) -> Result<Option<Target>> {
    let pages = ec2(cx)
        .describe_instances()
        .include_managed_resources(true)
        .filters(filter("instance-id", [id]))
        .into_paginator()
        .items()
        .send();
    let reservations = pages.try_collect().await.classify()?;
    let found = reservations
        .iter()
        .flat_map(|reservation| reservation.instances())
        .find(|instance| instance.instance_id() == Some(id.as_str()));
    Ok(found.map(|instance| {
        let interfaces = instance.network_interfaces();
        let primary = interfaces
            .iter()
            .min_by_key(|interface| interface.attachment().map(|at| (at.network_card_index(), at.device_index())));
        let seat = primary.and_then(|interface| {
            let private_ip = present(interface.private_ip_address()).map(str::to_owned);
            Some(Seat {
                interface: present(interface.network_interface_id())?.into(),
                instance: Some(id.clone()),
                private_ip,
            })
        });
        Target {
            id: TargetId::Instance(id.clone()),
            seat,
            has_one_interface: interfaces.len() == 1,
            state: instance.state().and_then(|state| state.name()?.as_str().parse().ok()),
            vpc: present(instance.vpc_id()).map(Into::into),
            has_internet_gateway: false,
            public_ip: instance.public_ip_address().and_then(|ip| ip.parse().ok()),
            service: None,
        }
    }))
}

/// The interface, without regard to its VPC's internet gateway.
pub async fn interface(cx: &Context, id: &InterfaceId) -> Result<Option<Target>> {
    let pages = ec2(cx)
        .describe_network_interfaces()
        .include_managed_resources(true)
        .filters(filter("network-interface-id", [id]))
        .into_paginator()
        .items()
        .send();
    let interfaces = pages.try_collect().await.classify()?;
    Ok(interfaces.iter().find(|interface| interface.network_interface_id() == Some(id.as_str())).map(|interface| {
        let instance = interface.attachment().and_then(|attachment| present(attachment.instance_id())).map(Into::into);
        let kind = present(interface.interface_type().map(|kind| kind.as_str())).unwrap_or("interface");
        let is_plain =
            interface.requester_managed() != Some(true) && matches!(kind, "interface" | "efa" | "trunk" | "branch");
        Target {
            id: TargetId::Interface(id.clone()),
            seat: Some(Seat {
                interface: id.clone(),
                instance,
                private_ip: present(interface.private_ip_address()).map(str::to_owned),
            }),
            has_one_interface: false,
            state: None,
            vpc: present(interface.vpc_id()).map(Into::into),
            has_internet_gateway: false,
            public_ip: interface.association().and_then(|association| association.public_ip()?.parse().ok()),
            service: (!is_plain).then(|| present(interface.description()).unwrap_or(kind).to_owned()),
        }
    }))
}

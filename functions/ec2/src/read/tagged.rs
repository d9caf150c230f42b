//! Finds resources by their tags, for requests that name them so.

use aws_sdk_ec2::types::{Filter, Instance, NetworkInterface, Tag};
use stepback_aws::{Classify, present};
use stepback_core::{Context, Permission, Tagged};
use stepback_model::error::{Error, Result};
use stepback_model::tags::Tags;

use super::{filter, is_literal, listing, tag_filters};
use crate::calls::ec2;
use crate::facts::{Item, Presence};
use crate::ids::types::{INSTANCE, INTERFACE};
use crate::tagging;

const MOST_CANDIDATES: usize = 2000;

pub const PERMISSIONS: Permission = Permission::reads(&[
    "ec2:DescribeAddresses",
    "ec2:DescribeInstances",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeRouteTables",
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeSubnets",
    "ec2:DescribeVpcs",
]);

/// The resources of these types that have all of `tags`, and perhaps others.
pub async fn with_tags(cx: &Context, types: &[&str], tags: &Tags) -> Result<Vec<Tagged>> {
    list(cx, types, tag_filters(tags), usize::MAX).await
}

/// Resources of these types that have the tag `key`, and perhaps others. In a large account it gives only some.
pub async fn with_key(cx: &Context, types: &[&str], key: &str) -> Result<Vec<Tagged>> {
    list(cx, types, Vec::from_iter(is_literal(key).then(|| filter("tag-key", [key]))), MOST_CANDIDATES).await
}

/// An instance or an interface, with its tags.
pub async fn target(cx: &Context, id: &str) -> Result<Option<Tagged>> {
    let (kind, by) = if id.starts_with("i-") { (INSTANCE, "instance-id") } else { (INTERFACE, "network-interface-id") };
    Ok(list(cx, &[kind], vec![filter(by, [id])], usize::MAX).await?.into_iter().find(|one| one.id == id))
}

/// It stops reading instances and interfaces once it has found `enough`.
async fn list(cx: &Context, types: &[&str], filters: Vec<Filter>, enough: usize) -> Result<Vec<Tagged>> {
    let (mut found, some) = (Vec::new(), || Some(filters.clone()).filter(|filters| !filters.is_empty()));
    for kind in types {
        match *kind {
            INSTANCE => {
                let call = ec2(cx).describe_instances().include_managed_resources(true).set_filters(some());
                let mut pages = call.max_results(1000).into_paginator().items().send();
                while found.len() < enough
                    && let Some(reservation) = pages.try_next().await.classify()?
                {
                    found.extend(reservation.instances().iter().filter_map(instance));
                }
            }
            INTERFACE => {
                let call = ec2(cx).describe_network_interfaces().include_managed_resources(true).set_filters(some());
                let mut pages = call.max_results(1000).into_paginator().items().send();
                while found.len() < enough
                    && let Some(one) = pages.try_next().await.classify()?
                {
                    found.extend(interface(&one));
                }
            }
            other => {
                let resource =
                    other.parse().map_err(|error| Error::unreadable(format!("The type `{other}`"), error))?;
                found.extend(listing::all(cx, resource, filters.clone()).await?.into_iter().map(item));
            }
        }
    }
    Ok(found)
}

fn tagged(id: Option<&str>, tags: &[Tag]) -> Option<Tagged> {
    let tags = tagging::pairs(tags).map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    Some(Tagged { id: present(id)?.to_owned(), tags, ..Tagged::default() })
}

/// A terminated instance keeps its tags for about an hour, beside the one that has replaced it.
fn instance(instance: &Instance) -> Option<Tagged> {
    let state = instance.state().and_then(|state| state.name()).map(|name| name.as_str());
    Some(Tagged {
        detail: state.map(str::to_owned),
        is_gone: matches!(state, Some("shutting-down" | "terminated")),
        is_leaving: state == Some("shutting-down"),
        ..tagged(instance.instance_id(), instance.tags())?
    })
}

/// A launch template often gives an instance and its primary interface the same tags.
fn interface(interface: &NetworkInterface) -> Option<Tagged> {
    let as_primary = interface
        .attachment()
        .filter(|at| at.device_index().unwrap_or(0) == 0 && at.network_card_index().unwrap_or(0) == 0);
    Some(Tagged {
        detail: present(interface.private_ip_address()).map(str::to_owned),
        same_as: as_primary.and_then(|at| present(at.instance_id())).map(str::to_owned),
        ..tagged(interface.network_interface_id(), interface.tag_set())?
    })
}

fn item(item: Item) -> Tagged {
    Tagged {
        detail: item.cidr.or_else(|| Some(format!("in {}", item.vpcs.first()?))),
        is_gone: item.presence == Presence::Gone,
        id: item.id,
        tags: item.tags,
        ..Tagged::default()
    }
}

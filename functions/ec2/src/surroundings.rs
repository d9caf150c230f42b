//! The whole region's routes and addresses, for a change that learns only ids of what it would delete.

use stepback_action::{Context, Permission};
use stepback_aws::{Classify, present};
use stepback_model::error::Result;
use stepback_model::facts::{Address, Network};

use crate::ec2;
use crate::read::{addresses, routing};

pub const SURROUNDINGS_PERMISSIONS: Permission = Permission::reads(&[
    "ec2:DescribeVpcs",
    "ec2:DescribeSubnets",
    "ec2:DescribeRouteTables",
    "ec2:DescribeAddresses",
    "ec2:DescribeNatGateways",
]);

pub async fn all_networks(cx: &Context) -> Result<Vec<Network>> {
    let vpcs = ec2(cx).describe_vpcs().into_paginator().items().send().try_collect().await.classify()?;
    let mut networks = Vec::new();
    for id in vpcs.iter().filter_map(|vpc| present(vpc.vpc_id())) {
        networks.push(routing::network(cx, &id.into()).await?);
    }
    Ok(networks)
}

pub async fn all_addresses(cx: &Context) -> Result<Vec<Address>> {
    addresses::all(cx).await
}

//! NAT gateways, including the deleted and failed ones that EC2 still lists.

use aws_sdk_ec2::types::{Filter, NatGateway};
use stepback_aws::{Classify, present};
use stepback_core::{Context, Permission};
use stepback_model::error::Result;

use super::{filter, ids};
use crate::calls::ec2;
use crate::facts::{Gateway, GatewayState};
use crate::ids::VpcId;
use crate::tagging;

pub const PERMISSIONS: Permission = Permission::reads(&["ec2:DescribeNatGateways"]);

pub async fn all(cx: &Context) -> Result<Vec<Gateway>> {
    describe(cx, None).await
}

pub async fn one(cx: &Context, id: &str) -> Result<Option<Gateway>> {
    let found = describe(cx, Some(vec![filter("nat-gateway-id", [id])])).await?;
    Ok(found.into_iter().find(|gateway| gateway.id.as_str() == id))
}

pub async fn in_vpc(cx: &Context, vpc: &VpcId) -> Result<Vec<Gateway>> {
    let mut found = describe(cx, Some(vec![filter("vpc-id", [vpc])])).await?;
    found.retain(|gateway| gateway.vpc.as_ref() == Some(vpc));
    Ok(found)
}

async fn describe(cx: &Context, filters: Option<Vec<Filter>>) -> Result<Vec<Gateway>> {
    let pages = ec2(cx).describe_nat_gateways().set_filter(filters).into_paginator().items().send();
    Ok(pages.try_collect().await.classify()?.iter().filter_map(|gateway| convert(cx, gateway)).collect())
}

fn convert(cx: &Context, gateway: &NatGateway) -> Option<Gateway> {
    let addresses = gateway.nat_gateway_addresses();
    Some(Gateway {
        id: present(gateway.nat_gateway_id())?.into(),
        vpc: present(gateway.vpc_id()).map(Into::into),
        subnet: present(gateway.subnet_id()).map(Into::into),
        // A state that this version does not know is not ready, and not gone either.
        state: gateway.state().and_then(|state| state.as_str().parse().ok()).unwrap_or(GatewayState::Pending),
        addresses: ids(addresses.iter().map(|address| address.allocation_id())),
        interfaces: ids(addresses.iter().map(|address| address.network_interface_id())),
        failure: present(gateway.failure_code())
            .map(|code| (code.to_owned(), gateway.failure_message().unwrap_or_default().to_owned())),
        marks: tagging::marks(cx, gateway.tags()),
    })
}

//! The requests `egress-enable` and `egress-disable`.

use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::AddressSelector;
use super::fields::{Fields, one_of};
use crate::ids::SubnetId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Gateways {
    #[default]
    PerZone,
    Single,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EgressEnable {
    pub subnet_ids: Vec<SubnetId>,
    pub gateways: Gateways,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub public_subnet_ids: Vec<SubnetId>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_texts")]
    pub addresses: Vec<AddressSelector>,
    pub replace_route: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct EgressDisable {
    pub subnet_ids: Vec<SubnetId>,
    pub release_addresses: bool,
}

impl EgressEnable {
    pub(super) fn read(fields: &mut Fields<'_>) -> Self {
        let request = Self {
            subnet_ids: read_subnets(fields),
            gateways: fields.optional_with("gateways", one_of).unwrap_or_default(),
            public_subnet_ids: fields.list("public_subnet_ids", SubnetId::from_str),
            addresses: fields.list("addresses", AddressSelector::from_str),
            replace_route: fields.flag("replace_route"),
        };
        for id in request.public_subnet_ids.iter().filter(|id| request.subnet_ids.contains(id)) {
            fields.problem(
                format!("`{id}` is in both `subnet_ids` and `public_subnet_ids`"),
                "A gateway cannot serve the subnet that it stands in; keep it in one list",
            );
        }
        request
    }
}

impl EgressDisable {
    pub(super) fn read(fields: &mut Fields<'_>) -> Self {
        Self { subnet_ids: read_subnets(fields), release_addresses: fields.flag("release_addresses") }
    }
}

fn read_subnets(fields: &mut Fields<'_>) -> Vec<SubnetId> {
    fields.require("subnet_ids", "[subnet-0123456789abcdef0]");
    let mut ids = fields.list("subnet_ids", SubnetId::from_str);
    if fields.is_empty_list("subnet_ids") {
        fields.problem("`subnet_ids` is empty", "Name at least one private subnet");
    }
    // Their order means nothing, so it must not alter the plan.
    ids.sort();
    ids
}

fn as_texts<S: Serializer>(addresses: &[AddressSelector], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(addresses.iter().map(ToString::to_string))
}

//! The fields of a request for `network-delete`.

use serde::{Deserialize, Serialize};
use stepback_ec2::fields::ec2_id;
use stepback_ec2::ids::VpcId;
use stepback_model::declare;
use stepback_model::request::{FieldType, OneOf, format};

declare! {
    /// Deletes a VPC with its parts, or one unused gateway.
    pub struct NetworkDelete {
        /// What is deleted.
        pub doomed: Doomed = OneOf::new("name: staging")
            .field("name", format::name().map(Doomed::Name), "The network's name, as `network-create` was given it.")
            .field(
                "vpc_id",
                VpcId::format().map(Doomed::VpcId),
                "Instead of `name`: the id of a VPC, whoever made it. A default VPC is never deleted, and neither is
                 another account's.",
            )
            .field(
                "gateway_id",
                ec2_id("nat|igw", "write the id of a NAT gateway or an internet gateway").map(Doomed::GatewayId),
                "Instead of a VPC: one NAT gateway that no route uses, or one detached internet gateway.",
            ),
    }
}

/// What `network-delete` deletes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doomed {
    Name(String),
    VpcId(VpcId),
    /// Only this NAT gateway or internet gateway.
    GatewayId(String),
}

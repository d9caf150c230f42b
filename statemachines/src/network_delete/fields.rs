//! The fields of a request for `network-delete`.

use stepback_ec2::NetworkSelector;
use stepback_ec2::fields::ec2_id;
use stepback_ec2::ids::VpcId;
use stepback_model::declare;
use stepback_model::request::{FieldType, OneOf, format};

declare! {
    /// Deletes a VPC with its parts, or one unused gateway.
    pub struct NetworkDelete {
        /// What is deleted.
        pub network: NetworkSelector = OneOf::new("name: staging")
            .field(
                "name",
                format::name().map(NetworkSelector::Name),
                "The network's name, as `network-create` was given it.",
            )
            .field(
                "vpc_id",
                VpcId::format().map(NetworkSelector::VpcId),
                "Instead of `name`: the id of a VPC, whoever made it. A default VPC is never deleted, and neither is
                 another account's.",
            )
            .field(
                "gateway_id",
                ec2_id("nat|igw", "write the id of a NAT gateway or an internet gateway")
                    .map(NetworkSelector::GatewayId),
                "Instead of a VPC: one NAT gateway that no route uses, or one detached internet gateway.",
            ),
    }
}

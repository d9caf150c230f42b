//! The fields of a request for `egress-disable`.

use stepback_ec2::fields::private_subnets;
use stepback_ec2::ids::SubnetId;
use stepback_model::declare;
use stepback_model::request::Field;

declare! {
    /// Removes subnets' routes to NAT gateways, and the gateways that nothing uses any more.
    pub struct EgressDisable {
        /// Subnets of one VPC.
        pub subnet_ids: Vec<SubnetId> = private_subnets(),
        /// Also releases the gateways' addresses that this installation allocated, with the checks of
        /// `eip-release`. By default they are kept, since partners allow-list them.
        pub release_addresses: bool = Field::defaults_to(false),
    }
}

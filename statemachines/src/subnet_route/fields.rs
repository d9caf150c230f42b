//! The fields of a request for `subnet-route`.

use stepback_ec2::ids::{RouteTableId, SubnetId};
use stepback_model::declare;
use stepback_model::request::Field;

declare! {
    /// Moves a subnet to another route table.
    pub struct SubnetRoute {
        /// The subnet that moves.
        pub subnet_id: SubnetId = Field::required("subnet-0123456789abcdef0"),
        /// The route table that it should use.
        pub route_table_id: RouteTableId = Field::required("rtb-0123456789abcdef0"),
    }
}

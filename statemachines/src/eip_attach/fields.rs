//! The fields of a request for `eip-attach`.

use std::net::Ipv4Addr;

use stepback_ec2::facts::Seat;
use stepback_ec2::fields::{AddressSelector, Holders};
use stepback_ec2::ids::TargetId;
use stepback_model::declare;
use stepback_model::request::Field;
use stepback_route53::Dns;

declare! {
    /// Puts an Elastic IP on an instance or interface, and points a DNS record at it.
    pub struct EipAttach {
        /// The instance or network interface that gets the address.
        pub target: TargetId = Field::required("i-0123456789abcdef0"),
        /// Which of the target's private IPs gets the address. By default it is the primary one, unless the address
        /// is on the target already.
        pub private_ip: Option<Ipv4Addr> = Field::optional().guard(),
        /// The address to attach.
        pub address: AddressSelector = AddressSelector::fields(
            "The address that is tagged `stepback:name` with this value. It is allocated if there is none, for the
             target's Local Zone if need be.",
        ),
        /// Makes it a failover. These are the instances or interfaces that the address may be taken from: one id, a
        /// list, or `any`. With `from`, nothing is allocated.
        pub from: Option<Holders> = Field::optional().guard(),
        /// The `A` record that is pointed at the address.
        pub dns: Option<Dns> = Field::optional(),
    }
}

impl EipAttach {
    /// Whether `from` lists the instance or interface of `seat` by its id. `any` does not count.
    pub(super) fn names_holder(&self, seat: &Seat) -> bool {
        matches!(&self.from, Some(from @ Holders::Only(_)) if from.allow(seat))
    }
}

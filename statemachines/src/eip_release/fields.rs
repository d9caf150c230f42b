//! The fields of a request for `eip-release`.

use stepback_ec2::fields::{AddressSelector, Holders};
use stepback_model::declare;
use stepback_model::request::{Declared, Field};
use stepback_route53::Dns;

declare! {
    /// Takes an address out of DNS, waits for caches, and releases it last.
    pub struct EipRelease {
        /// The address to release.
        pub address: AddressSelector =
            AddressSelector::fields("The address that is tagged `stepback:name` with this value."),
        /// The instances or interfaces that the address may be taken from, or `any`. It is needed only for an
        /// address that this installation did not allocate.
        pub from: Option<Holders> = Field::optional().guard(),
        /// An `A` record that holds the IP. Its other values stay.
        pub dns: Option<Dns> = Field::optional().format(Dns::format_without("add")),
    }
}

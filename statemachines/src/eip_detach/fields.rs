//! The fields of a request for `eip-detach`.

use stepback_ec2::fields::{AddressSelector, Holders};
use stepback_model::declare;
use stepback_model::request::Field;

declare! {
    /// Takes an Elastic IP off its holder, and keeps it allocated.
    pub struct EipDetach {
        /// The address to detach.
        pub address: AddressSelector =
            AddressSelector::fields("The address that is tagged `stepback:name` with this value."),
        /// The instances or interfaces that the address may be taken from: one id, a list, or `any`.
        pub from: Holders = Field::required("i-0123456789abcdef0"),
    }
}

//! Reads EC2 into facts. Ids go into filters, so that an absent one gives an empty list, not an error.

pub mod addresses;
pub mod gateways;
mod items;
pub mod listing;
pub mod quotas;
pub mod routing;
pub mod slots;
pub mod targets;
pub mod vpcs;

use aws_sdk_ec2::types::Filter;

fn filter<T: ToString>(name: &str, values: impl IntoIterator<Item = T>) -> Filter {
    Filter::builder().name(name).set_values(Some(values.into_iter().map(|value| value.to_string()).collect())).build()
}

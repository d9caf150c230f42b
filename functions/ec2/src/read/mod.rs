//! Reads EC2 into facts. Ids go into filters, so that an absent one gives an empty list, not an error.

pub mod addresses;
pub mod gateways;
mod items;
pub mod listing;
pub(crate) mod properties;
pub mod quotas;
pub mod routing;
pub mod subnet_users;
pub mod targets;
pub mod vpcs;

use aws_sdk_ec2::types::Filter;
use stepback_aws::present;
use stepback_model::error::Result;

use crate::facts::{Item, Page};

fn filter<T: ToString>(name: &str, values: impl IntoIterator<Item = T>) -> Filter {
    Filter::builder().name(name).set_values(Some(values.into_iter().map(|value| value.to_string()).collect())).build()
}

/// The filters that together ask for any of `values`. Each holds 200 at most, and needs a call of its own.
fn filters_for<T: ToString>(name: &str, values: &[T]) -> Vec<Filter> {
    values.chunks(200).map(|chunk| filter(name, chunk.iter().map(T::to_string))).collect()
}

/// The ids in a list of a reply, without those that are absent or empty.
fn ids<'a, T: From<&'a str>>(listed: impl IntoIterator<Item = Option<&'a str>>) -> Vec<T> {
    listed.into_iter().filter_map(present).map(T::from).collect()
}

/// The items of all pages. `page` reads the one that a token points to.
async fn all_pages(page: impl AsyncFn(Option<String>) -> Result<Page>) -> Result<Vec<Item>> {
    let (mut all, mut token) = page(None).await?;
    while token.is_some() {
        let (more, next) = page(token).await?;
        all.extend(more);
        token = next;
    }
    Ok(all)
}

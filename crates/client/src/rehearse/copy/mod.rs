//! Copies what a request touches from a real account into a simulated one. Every call in here is a read.

mod batch;
mod contents;
mod dns;
mod gateways;
mod network;
mod quotas;
mod routing;
mod servers;
mod stack;
mod subnet_users;
#[cfg(test)]
mod tests;

use aws_smithy_async::future::pagination_stream::PaginationStream;
use jiff::Timestamp;
use stepback_aws::{Classify, present};
use stepback_ec2::read::listing::is_not_offered;
use stepback_rehearsal::{AccountPart, ToCopy};
use stepback_sandbox::Account;
use stepback_sandbox::resources::Tags;

use crate::client::Client;
use crate::error::{Error, Result};

/// How many resources of one type are copied. Each makes a trial slower, and there are hundreds of trials.
const MOST_OF_A_TYPE: usize = 5000;
const PAGE_SIZE: i32 = 1000;

pub struct Replica {
    pub account: Account,
    /// Where the copy is known to differ from the original.
    pub notes: Vec<String>,
}

pub async fn of(client: &Client, needs: ToCopy, now: Timestamp) -> Result<Replica> {
    let mut replica = Replica { account: Account::default(), notes: needs.notes.clone() };
    let (account, place) = (&mut replica.account, &client.place);
    (account.id, account.region, account.clock) = (place.account.clone(), place.region.clone(), now);

    if !needs.parts.is_empty() {
        copy_parts(client, &needs, &mut replica).await?;
    }
    for name in needs.stacks.iter().filter_map(|name| name.parse().ok()) {
        Box::pin(stack::copy(client, &name, &mut replica)).await?;
    }
    for copier in needs.copiers {
        copier(&client.context(), &mut replica.account).await.map_err(unreadable("resources"))?;
    }
    Ok(replica)
}

async fn copy_parts(client: &Client, needs: &ToCopy, replica: &mut Replica) -> Result<()> {
    let has = |part| needs.parts.contains(&part);
    let ec2 = aws_sdk_ec2::Client::new(&client.config);
    Box::pin(network::copy(&ec2, &mut replica.account)).await?;
    if has(AccountPart::Servers) {
        Box::pin(servers::copy(&ec2, replica)).await?;
        Box::pin(quotas::copy(client, &ec2, replica)).await;
    }
    Box::pin(gateways::copy(&ec2, replica.account.resources_mut())).await?;
    Box::pin(routing::copy(&ec2, replica.account.resources_mut())).await?;
    if has(AccountPart::VpcContents) {
        Box::pin(contents::copy(&ec2, &mut replica.account)).await?;
    }
    if has(AccountPart::SubnetUsers) {
        Box::pin(subnet_users::copy(client, replica.account.resources_mut())).await?;
    }
    if has(AccountPart::Batch) {
        Box::pin(batch::copy(client, needs, replica)).await?;
    }
    if has(AccountPart::Dns) {
        Box::pin(dns::copy(client, &needs.records, replica.account.resources_mut())).await?;
    }
    Ok(())
}

fn unreadable(what: &str) -> impl Fn(stepback_model::error::Error) -> Error {
    move |error| Error::new(format!("The account's {what} could not be read"), &error.hint).detail(error)
}

fn check_count(what: &str, count: usize) -> Result<()> {
    let message = || format!("The region has more than {MOST_OF_A_TYPE} {what}, which is too many to rehearse on");
    if count > MOST_OF_A_TYPE { Err(Error::new(message(), "`plan` has no such limit")) } else { Ok(()) }
}

async fn gather<T, E>(what: &str, items: PaginationStream<Result<T, E>>) -> Result<Vec<T>>
where
    Result<Option<T>, E>: Classify<Option<T>>,
{
    gather_some(what, items, Some).await
}

/// Gives an empty list if the region or the emulator does not offer the feature.
async fn gather_if_offered<T, E>(what: &str, items: PaginationStream<Result<T, E>>) -> Result<Vec<T>>
where
    Result<Vec<T>, E>: Classify<Vec<T>>,
{
    match items.try_collect().await.classify() {
        Err(error) if is_not_offered(&error) => Ok(Vec::new()),
        result => result.map_err(unreadable(what)),
    }
}

/// Only what `keep` returns counts against the limit.
async fn gather_some<T, E, Kept>(
    what: &str,
    mut items: PaginationStream<Result<T, E>>,
    keep: impl Fn(T) -> Option<Kept>,
) -> Result<Vec<Kept>>
where
    Result<Option<T>, E>: Classify<Option<T>>,
{
    let mut all = Vec::new();
    while let Some(item) = items.try_next().await.classify().map_err(unreadable(what))? {
        all.extend(keep(item));
        check_count(what, all.len())?;
    }
    Ok(all)
}

/// Whether an association is in place, or soon will be.
fn is_associated(state: Option<&str>) -> bool {
    state.is_none_or(|state| state.starts_with("associat"))
}

fn owned(text: Option<&str>) -> Option<String> {
    present(text).map(str::to_owned)
}

fn ec2_tags(tags: &[aws_sdk_ec2::types::Tag]) -> Tags {
    tags.iter().filter_map(|tag| Some((owned(tag.key())?, tag.value().unwrap_or_default().to_owned()))).collect()
}

//! Reads what is in the account now.

use std::net::Ipv4Addr;
use std::time::Duration;

use serde_json::json;
use stepback_action::{Action, Context, Settings};
use stepback_aws::{Classify, unless_code};
use stepback_model::effect::Resource::{self, *};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::ids::{EnvironmentName, StackName};
use stepback_model::inventory::Item;
use stepback_model::tags::Marks;

use super::query::Meaning;
use super::{Query, Subject, Warnings};
use crate::client::Client;

/// The types on which stepback writes `stepback:name`, besides those of Batch.
const NAMED: [Resource; 5] = [Address, Vpc, Subnet, RouteTable, InternetGateway];
const MOST_PAGES: usize = 100;
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];

pub struct Account<'a> {
    client: &'a Client,
    cx: Context,
    batch: aws_sdk_batch::Client,
}

/// The functions' reads make one attempt, since a state machine repeats them.
async fn retry_if_throttled<T>(read: impl AsyncFn() -> Result<T>) -> Result<T> {
    for pause in PAUSES {
        match read().await {
            Err(error) if error.kind == Kind::Throttled => tokio::time::sleep(pause).await,
            result => return result,
        }
    }
    read().await
}

impl<'a> Account<'a> {
    pub fn of(client: &'a Client) -> Self {
        let cx = Context::new(&client.config, Settings::new(client.engine(), &client.place.prefix));
        Self { client, cx, batch: aws_sdk_batch::Client::new(&client.config) }
    }

    /// Finds the resources that have this IP or name now.
    pub async fn search(&self, query: &Query, warnings: &mut Warnings) -> Vec<Subject> {
        let mut items = Vec::new();
        match query.meaning {
            Meaning::Exactly(_) => {}
            Meaning::Ip(ip) => return warnings.unless_failed("EC2", self.with_ip(ip).await).unwrap_or_default(),
            Meaning::Name => {
                for resource in NAMED {
                    let listed = self.in_ec2(resource, warnings).await;
                    items.extend(listed.into_iter().filter(|item| item.marks.name.as_ref() == Some(&query.text)));
                }
                for resource in [ComputeEnvironment, JobQueue] {
                    // All are listed, since a successor has its predecessor's name only as a tag.
                    if query.text.parse::<EnvironmentName>().is_ok() {
                        let listed = warnings.unless_failed("Batch", self.in_batch(resource, None).await);
                        let is_meant =
                            |item: &Item| item.id == query.text || item.marks.name.as_ref() == Some(&query.text);
                        items.extend(listed.into_iter().flatten().filter(is_meant));
                    }
                }
            }
        }
        let mut found: Vec<Subject> = items.iter().map(|item| Subject::new(item.resource, &item.id)).collect();
        if query.meaning == Meaning::Name && query.text.parse::<StackName>().is_ok() {
            let stack = warnings.unless_failed("CloudFormation", self.stack(&query.text).await).flatten();
            found.extend(stack.map(|stack| Subject::stack(&stack.id)));
        }
        found
    }

    /// The outer `None` means that it was not read.
    pub async fn read(&self, subject: &Subject, warnings: &mut Warnings) -> Option<Option<Item>> {
        let id = &subject.id;
        let super::Kind::Resource(resource) = subject.kind? else {
            return warnings.unless_failed("CloudFormation", self.stack(id).await);
        };
        match resource {
            resource @ (ComputeEnvironment | JobQueue) => {
                let found = warnings.unless_failed("Batch", self.in_batch(resource, Some(vec![id.clone()])).await)?;
                Some(found.into_iter().find(|item| item.id == *id))
            }
            resource if NAMED.contains(&resource) || matches!(resource, NatGateway | SecurityGroup | NetworkAcl) => {
                warnings.unless_failed(
                    "EC2",
                    retry_if_throttled(async || stepback_ec2::by_id(&self.cx, resource, id).await).await,
                )
            }
            _ => None,
        }
    }

    async fn stack(&self, name: &str) -> Result<Option<Item>> {
        let call = aws_sdk_cloudformation::Client::new(&self.client.config).describe_stacks().stack_name(name);
        // This is how CloudFormation says that there is none.
        let reply = unless_code(call.send().await.classify(), "ValidationError")?;
        Ok(reply.iter().flat_map(|reply| reply.stacks()).next().map(|stack| {
            let tags = stack.tags().iter().filter_map(|tag| tag.key().zip(tag.value()));
            Item { marks: Marks::read(tags, &self.cx.settings.managed_tags), ..Item::new(StackResource, name) }
        }))
    }

    /// An inventory's items have no IP, but the locks that a release would take name the address.
    async fn with_ip(&self, ip: Ipv4Addr) -> Result<Vec<Subject>> {
        let (place, request) = (&self.client.place, json!({ "workflow": "eip-release", "address": ip }));
        let change = json!({
            "id": "why", "epoch": 0, "account": place.account, "region": place.region, "started_at": self.cx.now(),
            "request": request,
        });
        let resolve = async || {
            let input = serde_json::from_value(json!({ "change": change }))
                .map_err(|error| Error::new(Kind::Failed, "InvalidAddress", error.to_string()))?;
            stepback_ec2::Resolve::run(&self.cx, input).await
        };
        let locks = retry_if_throttled(resolve).await?;
        Ok(locks.iter().filter_map(|key| Some(Subject::new(Address, key.as_str().strip_prefix("address:")?))).collect())
    }

    async fn in_ec2(&self, resource: Resource, warnings: &mut Warnings) -> Vec<Item> {
        let (mut items, mut token) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let page = retry_if_throttled(async || stepback_ec2::page(&self.cx, resource, token.clone()).await).await;
            let (more, next) = warnings.unless_failed("EC2", page).unwrap_or_default();
            items.extend(more);
            token = next;
            if token.is_none() {
                return items;
            }
        }
        warnings.add(format!("Only the first {} resources of type {resource} were searched", items.len()));
        items
    }

    async fn in_batch(&self, resource: Resource, names: Option<Vec<String>>) -> Result<Vec<Item>> {
        // Each type has a call and a description of its own, with the same methods.
        macro_rules! items {
            ($call:expr, $name:ident) => {{
                let described = $call.into_paginator().items().send().try_collect().await.classify()?;
                let standing = described.iter().filter(|one| one.status().is_none_or(|is| is.as_str() != "DELETED"));
                let items = standing.filter_map(|one| {
                    let tags = one.tags().into_iter().flatten().map(|(key, value)| (key.as_str(), value.as_str()));
                    let marks = Marks::read(tags, &self.cx.settings.managed_tags);
                    Some(Item { marks, ..Item::new(resource, one.$name()?) })
                });
                items.collect()
            }};
        }
        Ok(if resource == JobQueue {
            items!(self.batch.describe_job_queues().set_job_queues(names), job_queue_name)
        } else {
            items!(self.batch.describe_compute_environments().set_compute_environments(names), compute_environment_name)
        })
    }
}

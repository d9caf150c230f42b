//! Reads from CloudTrail's event history what others have done to a resource.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_sdk_cloudtrail::types::{Event, LookupAttribute, LookupAttributeKey};
use serde::Serialize;
use serde_json::Value;
use stepback_aws::{Classify, present};
use stepback_core::APP_NAME;
use stepback_ec2::Resource;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::report::Engine;
use stepback_model::time::Timestamp;
use tokio::time::Instant;

use super::{Finding, Warnings};
use crate::client::Client;

/// CloudTrail allows an account two lookups a second.
const BETWEEN_CALLS: Duration = Duration::from_millis(500);
const PAGE_SIZE: i32 = 50;
const MOST_PAGES: usize = 10;
/// The user agent that the sandbox records for any role. It identifies a served sandbox on any engine.
const SANDBOX_AGENT: &str = "aws-sdk-rust/1";

/// What CloudTrail knows of a resource.
#[derive(Serialize)]
pub struct Trail {
    /// The writes of others, oldest first.
    pub events: Vec<Call>,
    /// How many writes stepback made itself.
    pub own_calls: usize,
    /// False if older events were left unread.
    pub is_complete: bool,
}

/// One write that CloudTrail has recorded.
#[derive(Serialize)]
pub struct Call {
    /// When it was made.
    pub at: Option<Timestamp>,
    /// The name of the API call.
    pub action: String,
    /// Who made it.
    pub by: String,
    /// The tool that it was made with.
    pub user_agent: Option<String>,
    /// The error code, if it failed.
    pub error: Option<String>,
    /// CloudTrail's id for the event.
    pub event_id: Option<String>,
}

pub struct Reader<'a> {
    client: &'a Client,
    cloudtrail: aws_sdk_cloudtrail::Client,
    next_call: Instant,
    has_failed: bool,
}

impl<'a> Reader<'a> {
    pub fn of(client: &'a Client) -> Self {
        let cloudtrail = aws_sdk_cloudtrail::Client::new(&client.config);
        Self { client, cloudtrail, next_call: Instant::now(), has_failed: false }
    }

    pub async fn of_resource(&mut self, finding: &Finding, warnings: &mut Warnings) -> Option<Trail> {
        let (id, place) = (&finding.subject.id, &self.client.place);
        // An event lists a resource as its call named it.
        let other_name = match finding.subject.resource() {
            _ if self.has_failed => return None,
            _ if finding.subject.kind == Some(stepback_route53::Resource::Record.into()) => {
                warnings.add("CloudTrail was not searched for DNS records: it lists them only by hosted zone".into());
                return None;
            }
            Some(kind @ (Resource::ComputeEnvironment | Resource::JobQueue)) => {
                Some(place.arn("batch", format!("{kind}/{id}")))
            }
            _ => finding.ip.clone(),
        };
        let trail = warnings.unless_failed("CloudTrail", self.under([id].into_iter().chain(&other_name)).await);
        self.has_failed = trail.is_none();
        trail
    }

    async fn under(&mut self, names: impl Iterator<Item = &String>) -> Result<Trail> {
        let (mut records, mut is_complete) = (BTreeMap::new(), true);
        for name in names {
            let mut token = None;
            for _ in 0..MOST_PAGES {
                let (events, next) = self.page(name, token).await?;
                for (event, record) in events.into_iter().rev().filter_map(as_write) {
                    // Times are whole seconds, so the position is kept to order the events within one second.
                    let position = records.len();
                    records.entry(event.event_id.clone().ok_or(position)).or_insert((position, event, record));
                }
                token = next;
                if token.is_none() {
                    break;
                }
            }
            is_complete &= token.is_none();
        }
        let (own, mut others): (Vec<_>, Vec<_>) = records.into_values().partition(|(.., record)| self.is_own(record));
        others.sort_by_key(|(position, event, _)| (event.event_time, *position));
        let events = others.iter().map(|(_, event, record)| call(event, record)).collect();
        Ok(Trail { events, own_calls: own.len(), is_complete })
    }

    async fn page(&mut self, name: &str, token: Option<String>) -> Result<(Vec<Event>, Option<String>)> {
        let attribute =
            LookupAttribute::builder().attribute_key(LookupAttributeKey::ResourceName).attribute_value(name);
        let attribute =
            attribute.build().map_err(|error| Error::new(Kind::Failed, "InvalidCall", error.to_string()))?;
        tokio::time::sleep_until(self.next_call).await;
        self.next_call = Instant::now() + BETWEEN_CALLS;
        let lookup = self.cloudtrail.lookup_events().lookup_attributes(attribute).max_results(PAGE_SIZE);
        let reply = lookup.set_next_token(token).send().await.classify()?;
        Ok((reply.events.unwrap_or_default(), reply.next_token.filter(|token| !token.is_empty())))
    }

    fn is_own(&self, record: &Value) -> bool {
        let mut agent = record["userAgent"].as_str().unwrap_or_default().split([' ', '[', ']']);
        // The sandbox sees no user agents. On AWS, somebody else's role may begin with the prefix too.
        let role = record["userIdentity"]["sessionContext"]["sessionIssuer"]["userName"].as_str();
        let is_function = role.is_some_and(|role| role.starts_with(&self.client.place.name("")));
        agent.any(|word| word.strip_prefix("app/") == Some(APP_NAME))
            || is_function && (self.client.engine() == Engine::Sandbox || record["userAgent"] == SANDBOX_AGENT)
    }
}

/// Gives the event with its whole record, unless it is a read.
fn as_write(event: Event) -> Option<(Event, Value)> {
    let record: Value = serde_json::from_str(event.cloud_trail_event().unwrap_or_default()).unwrap_or_default();
    (event.read_only() != Some("true") && record["readOnly"] != true).then_some((event, record))
}

fn call(event: &Event, record: &Value) -> Call {
    let text = |value: &Value| present(value.as_str()).map(str::to_owned);
    let identity = &record["userIdentity"];
    let by = text(&identity["arn"]).or(text(&identity["invokedBy"])).or(event.username.clone());
    Call {
        at: event.event_time().and_then(|time| Timestamp::from_second(time.secs()).ok()),
        action: event.event_name().unwrap_or("unknown").to_owned(),
        by: by.unwrap_or("unknown".to_owned()),
        user_agent: text(&record["userAgent"]),
        error: text(&record["errorCode"]),
        event_id: event.event_id.clone(),
    }
}

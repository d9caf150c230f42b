//! Tags, from and to the SDK's types.

use aws_sdk_ec2::types::{ResourceType, Tag, TagSpecification};
use stepback_aws::present;
use stepback_core::{Attempt, Context};
use stepback_model::tags::{self, Marks, Tags};

/// The tags for a new resource: those of the change, and the ones in `identity`.
pub fn specification(attempt: &Attempt<'_>, resource: ResourceType, identity: &Tags) -> TagSpecification {
    let tags = attempt
        .tags()
        .into_iter()
        .chain(identity.clone())
        .map(|(key, value)| Tag::builder().key(key).value(value).build());
    TagSpecification::builder().resource_type(resource).set_tags(Some(tags.collect())).build()
}

/// The tags for a new resource with a name. It goes into `stepback:name`, and into `Name` unless the request sets that.
pub fn named(attempt: &Attempt<'_>, resource: ResourceType, name: Option<&String>) -> TagSpecification {
    let others = attempt.tags();
    // A request with very many tags leaves room only for the first.
    let room = tags::MOST_TAGS.saturating_sub(others.len());
    let keys = [tags::NAME, "Name"].into_iter().filter(|key| !others.contains_key(*key)).take(room);
    specification(attempt, resource, &keys.filter_map(|key| Some((key.to_owned(), name?.clone()))).collect())
}

pub fn pairs(tags: &[Tag]) -> impl Iterator<Item = (&str, &str)> {
    tags.iter().filter_map(|tag| Some((tag.key()?, tag.value().unwrap_or_default())))
}

pub fn marks(cx: &Context, tags: &[Tag]) -> Marks {
    Marks::read(pairs(tags), &cx.settings.managed_tags)
}

/// The value of the tag `key`, unless it is absent or empty.
pub fn value<'a>(tags: &'a [Tag], key: &str) -> Option<&'a str> {
    present(tags.iter().find(|tag| tag.key() == Some(key))?.value())
}

/// The product that rewrites the routes of a table with these tags when it fails over.
pub fn failover_agent(tags: &[Tag]) -> Option<&'static str> {
    tags.iter().find_map(|tag| match tags::plain(tag.key()?).as_str() {
        "amazonfsx" => Some("Amazon FSx"),
        "f5cloudfailoverlabel" => Some("F5 Cloud Failover"),
        _ => None,
    })
}

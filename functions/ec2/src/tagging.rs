//! Tags, from and to the SDK's types.

use aws_sdk_ec2::types::{ResourceType, Tag, TagSpecification};
use stepback_action::{Context, Turn};
use stepback_model::tags::{self, Marks, Tags};

pub fn specification(turn: &Turn<'_>, resource: ResourceType, identity: &Tags) -> TagSpecification {
    let tags = turn
        .tags()
        .into_iter()
        .chain(identity.clone())
        .map(|(key, value)| Tag::builder().key(key).value(value).build());
    TagSpecification::builder().resource_type(resource).set_tags(Some(tags.collect())).build()
}

/// With the name by which stepback finds it, and the one that the console shows, unless the request gives that.
pub fn named(turn: &Turn<'_>, resource: ResourceType, name: Option<&String>) -> TagSpecification {
    let others = turn.tags();
    // A request with very many tags leaves room only for the first.
    let room = tags::MOST_TAGS.saturating_sub(others.len());
    let keys = [tags::NAME, "Name"].into_iter().filter(|key| !others.contains_key(*key)).take(room);
    specification(turn, resource, &keys.filter_map(|key| Some((key.to_owned(), name?.clone()))).collect())
}

pub fn marks(cx: &Context, tags: &[Tag]) -> Marks {
    Marks::read(
        tags.iter().filter_map(|tag| Some((tag.key()?, tag.value().unwrap_or_default()))),
        &cx.settings.managed_tags,
    )
}

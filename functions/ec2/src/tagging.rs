//! Tags, from and to the SDK's types.

use aws_sdk_ec2::types::{ResourceType, Tag, TagSpecification};
use stepback_action::{Context, Turn};
use stepback_model::tags::{Marks, Tags};

/// Tagging at creation needs this besides the create itself.
pub const TAG_ON_CREATE: &[&str] = &["ec2:CreateTags"];

pub fn specification(turn: &Turn<'_>, resource: ResourceType, identity: &Tags) -> TagSpecification {
    let tags = turn
        .tags()
        .into_iter()
        .chain(identity.clone())
        .map(|(key, value)| Tag::builder().key(key).value(value).build());
    TagSpecification::builder().resource_type(resource).set_tags(Some(tags.collect())).build()
}

pub fn marks(cx: &Context, tags: &[Tag]) -> Marks {
    Marks::read(
        tags.iter().filter_map(|tag| Some((tag.key()?, tag.value().unwrap_or_default()))),
        &cx.settings.managed_tags,
    )
}

//! What a service must offer so that requests can name its resources by their tags.

use stepback_model::error::Result;
use stepback_model::tags::Tags;

use crate::context::Context;
use crate::spec::Spec;

/// A resource that a search by tags has found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tagged {
    pub id: String,
    pub tags: Tags,
    /// What tells it from others with the same name, such as its state or its IP.
    pub detail: Option<String>,
    /// Whether it has been deleted, and AWS merely still lists it.
    pub is_gone: bool,
    /// Whether its deletion has yet to end. It counts as gone, but may still hold other resources.
    pub is_leaving: bool,
    /// A resource that means the same place. If both have the tags, only that one counts.
    pub same_as: Option<String>,
}

/// Lists resources by their tags. Each method may give more than it is asked for, since the caller checks the tags.
pub trait TagSearch: 'static {
    /// The name and permissions of the function that searches.
    const SEARCH: Spec;

    /// The resources of these types that have all of `tags`.
    fn with_tags(cx: &Context, types: &[&str], tags: &Tags) -> impl Future<Output = Result<Vec<Tagged>>>;

    /// Resources of these types that have the tag `key`, with any value. They are only suggested, so some may be missing.
    fn with_key(cx: &Context, types: &[&str], key: &str) -> impl Future<Output = Result<Vec<Tagged>>>;
}

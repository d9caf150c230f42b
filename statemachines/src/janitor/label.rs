//! How people know a resource: by its name and its owner.

use serde::{Deserialize, Serialize};
use stepback_model::tags::{self, Tags, plain};
use stepback_model::text::shortened;

/// The keys of the tags that name an owner, as [`plain`] writes them. The first that a resource has counts.
const OWNER_KEYS: [&str; 6] = ["owner", "ownedby", "team", "contact", "createdby", "awscreatedby"];
/// A tag's value may be four times as long, and a result must stay small.
const LONGEST: usize = 64;

/// What a resource's tags say of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
}

impl Label {
    pub fn of(tags: &Tags) -> Self {
        let text = |value: &String| (!value.trim().is_empty()).then(|| shortened(value.trim(), LONGEST));
        let by_key = |wanted: &str| tags.iter().filter(|(key, _)| plain(key) == wanted).find_map(|(_, own)| text(own));
        Self {
            name: ["Name", tags::NAME].into_iter().find_map(|key| text(tags.get(key)?)),
            owner: OWNER_KEYS.into_iter().find_map(by_key),
        }
    }
}

//! The `Name` tags of resources, which text shows beside their ids.
//!
//! Plans, errors and effects hold only ids. Their names travel apart, so renaming a resource alters no digest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::text::{printable, shortened};

const LONGEST_SHOWN: usize = 64;

/// The value of each resource's tag `Name`, by the resource's id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Names(BTreeMap<String, String>);

impl Names {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The name as the tag has it, which may be any text.
    pub fn get(&self, id: &str) -> Option<&str> {
        self.0.get(id).map(String::as_str)
    }

    /// The names of the ids that occur anywhere in `document`.
    #[must_use]
    pub fn mentioned_in(&self, document: &impl Serialize) -> Self {
        let text = json!(document).to_string();
        self.clone().into_iter().filter(|(id, _)| text.contains(id.as_str())).collect()
    }

    /// An id with its name, as in `i-0abc (api)`. Any other text stays as it is.
    pub fn beside(&self, id: &str) -> String {
        self.get(id).map_or_else(|| id.to_owned(), |name| format!("{id} ({})", shown(name)))
    }

    /// Puts the name after each id that stands alone between backticks. An id within a command is left alone, so
    /// that the command can still be pasted.
    pub fn annotate(&self, text: &str) -> String {
        self.annotate_with(text, str::to_owned)
    }

    /// The same for a text in some markup, in which `escape` keeps a name from having any meaning.
    pub fn annotate_with(&self, text: &str, escape: impl Fn(&str) -> String) -> String {
        let mut pieces: Vec<String> = text.split('`').map(str::to_owned).collect();
        for index in 1..pieces.len().saturating_sub(1) {
            let Some(name) = self.get(&pieces[index]).map(|name| escape(&shown(name))) else { continue };
            let after = &pieces[index + 1];
            // The name joins a remark in parentheses, but not an error's code, which begins with a capital.
            let remark = after.strip_prefix(" (").filter(|remark| !remark.starts_with(char::is_uppercase));
            let named = match remark {
                Some(remark) => format!(" ({name}, {remark}"),
                None if pieces[index - 1].ends_with('(') && after.starts_with(')') => format!(", {name}{after}"),
                None => format!(" ({name}){after}"),
            };
            pieces[index + 1] = named;
        }
        pieces.join("`")
    }
}

/// A backtick is escaped too, because in a message it would begin a literal.
fn shown(name: &str) -> String {
    printable(&shortened(name, LONGEST_SHOWN)).replace('`', r"\u{60}")
}

impl IntoIterator for Names {
    type Item = (String, String);
    type IntoIter = std::collections::btree_map::IntoIter<String, String>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl FromIterator<(String, String)> for Names {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(names: I) -> Self {
        Self(names.into_iter().collect())
    }
}

impl Extend<(String, String)> for Names {
    fn extend<I: IntoIterator<Item = (String, String)>>(&mut self, names: I) {
        self.0.extend(names);
    }
}

//! Typed ids. Parsing checks what a user typed; what AWS returns is taken as it is.

use std::fmt;
use std::str::FromStr;

/// Declares an id that is text. It is stored as that text, and is never checked when it is read back.
#[macro_export]
macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, ::serde::Serialize, ::serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }

        impl From<&$name> for String {
            fn from(id: &$name) -> Self {
                id.0.clone()
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_id!(
    /// Names one run of a request.
    ChangeId
);
text_id!(
    /// Names one job of a change: its state, and after a `/` its item, if the state has several.
    StepKey
);
text_id!(
    /// Names something that only one change may work on at a time.
    LockKey
);
text_id!(
    /// The name of a workflow, which this build of stepback need not have.
    WorkflowName
);
text_id!(
    /// A type of resource, as results name it. The service that has it gives it its name.
    ResourceType
);

impl<T: AsRef<str>> PartialEq<T> for WorkflowName {
    fn eq(&self, name: &T) -> bool {
        self.0 == name.as_ref()
    }
}

impl<T: AsRef<str>> PartialEq<T> for ResourceType {
    fn eq(&self, name: &T) -> bool {
        self.0 == name.as_ref()
    }
}

impl FromStr for ChangeId {
    type Err = String;

    // The id becomes an execution's name and a word in a command, so it is safe as both.
    fn from_str(text: &str) -> Result<Self, String> {
        if is_word(text, 80) && !text.starts_with('-') {
            Ok(text.into())
        } else {
            Err("use 1 to 80 letters, digits, `-`, `_` or `.`, and do not begin with `-`".into())
        }
    }
}

impl ChangeId {
    /// The id of a change that this one starts. It is also that execution's name, which no earlier one may have had.
    pub fn child(&self, started_at: crate::time::Timestamp, which: impl fmt::Display) -> Self {
        let unique = crate::text::sha256(format!("{self} {started_at} {which}"));
        Self(format!("{self:.44}-{:.26}-{unique:.8}", which.to_string()))
    }
}

/// Whether `text` is 1 to `longest` ASCII letters, digits, `-`, `_` or `.`.
pub fn is_word(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

impl StepKey {
    pub fn of(state: impl fmt::Display, item: Option<&str>) -> Self {
        match item {
            Some(item) => Self(format!("{state}/{item}")),
            None => Self(state.to_string()),
        }
    }

    /// The state that runs this job.
    pub fn state(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(state, _)| state)
    }

    pub fn item(&self) -> Option<&str> {
        self.0.split_once('/').map(|(_, item)| item)
    }
}

impl LockKey {
    pub fn of(kind: &str, name: impl fmt::Display) -> Self {
        Self(format!("{kind}:{name}"))
    }
}

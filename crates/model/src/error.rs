//! The one error type of the functions.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::{printable, shortened};

/// The names that Retry and Catch match. They are part of the contract with users.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::IntoStaticStr,
)]
pub enum Kind {
    /// An id is unknown to AWS, perhaps only for now.
    NotFound,
    /// Something has not reached the state that the step needs.
    NotReady,
    /// Another change or operation is in the way.
    Busy,
    Throttled,
    QuotaExceeded,
    Denied,
    /// The account contradicts the request.
    Conflict,
    /// Somebody else altered what the plan relied on.
    Drifted,
    /// The call may or may not have taken effect.
    OutcomeUnknown,
    /// The change has passed to another execution, or has ended.
    Fenced,
    Failed,
}

impl Kind {
    fn usual_hint(self) -> &'static str {
        match self {
            Self::NotFound => "Check the id, the account and the region; CloudTrail shows whether it was deleted",
            Self::NotReady => "Look at the resource in AWS, and try again once it has settled",
            Self::Busy => "Try again when the other work has ended",
            Self::Throttled => "Try again when the account is making fewer calls",
            Self::QuotaExceeded => "Free some of the quota or ask for more, then try again",
            Self::Denied => {
                "Allow this call in the caller's IAM policy, its permissions boundary and any SCP, then try again"
            }
            Self::Conflict => "Resolve the conflict, then try again",
            Self::Drifted => "Find out from CloudTrail who altered it before you try again",
            Self::OutcomeUnknown => "Check the network and AWS's health, then try again",
            Self::Fenced => "`stepback show` tells how the change went on",
            Self::Failed => "Correct what the message names, then try again",
        }
    }
}

/// Why an action failed or a request is refused, and what to do next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub kind: Kind,
    /// AWS's own code where AWS gave the error, and otherwise stepback's.
    pub code: String,
    pub message: String,
    pub hint: String,
    /// The name by which a request's `accept` lifts this refusal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss: Option<Box<str>>,
}

pub const LOSS: &str = "Loss";
pub const NO_WAY_BACK: &str = "NoWayBack";
pub const PLAN_CHANGED: &str = "PlanChanged";
pub const VANISHED: &str = "Vanished";

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(kind: Kind, code: impl Into<String>, message: impl AsRef<str>) -> Self {
        let message = shortened(&printable(message.as_ref()), 2000);
        Self { kind, code: code.into(), message, hint: kind.usual_hint().to_owned(), loss: None }
    }

    /// A refusal to take away something that the request does not name. `workaround` says how to do without the loss.
    pub fn loss(name: impl AsRef<str>, what: impl AsRef<str>, workaround: impl Into<String>) -> Self {
        Self::conflict(LOSS, what).hint(workaround).acceptable_as(name)
    }

    /// Lets a request lift this refusal by listing `name` under `accept`.
    #[must_use]
    pub fn acceptable_as(self, name: impl AsRef<str>) -> Self {
        let name = printable(name.as_ref());
        let hint = format!("{}. To go on anyway, add `accept: [{name}]`", self.hint);
        Self { hint, loss: Some(name.into()), ..self }
    }

    /// The warning that takes the place of this refusal, if `accept` lifts it.
    pub fn accepted(&self, accept: &BTreeSet<String>) -> Option<String> {
        let name = self.loss.as_deref().filter(|name| accept.iter().any(|one| one.eq_ignore_ascii_case(name)))?;
        Some(format!("{} (accepted as `{name}`)", self.message))
    }

    pub fn not_ready(message: impl AsRef<str>) -> Self {
        Self::new(Kind::NotReady, "NotReady", message)
    }

    /// Something that the change relies on no longer reads back.
    pub fn vanished(id: impl fmt::Display) -> Self {
        Self::new(Kind::Drifted, VANISHED, format!("`{id}` is gone"))
    }

    /// A function was given something that it cannot read. `what` begins the sentence.
    pub fn unreadable(what: impl fmt::Display, why: impl fmt::Display) -> Self {
        Self::new(Kind::Failed, "InvalidPayload", format!("{what} cannot be read: {why}"))
            .hint("Check that the state machines and the functions are of one version")
    }

    /// The account contradicts the request.
    pub fn conflict(code: &str, message: impl AsRef<str>) -> Self {
        Self::new(Kind::Conflict, code, message)
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = hint.into();
        self
    }

    /// The same error under another name, for codes whose meaning depends on the call.
    #[must_use]
    pub fn into_kind(self, kind: Kind) -> Self {
        Self::new(kind, self.code, self.message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.message, self.code)
    }
}

impl std::error::Error for Error {}

/// An error together with the step that it ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub step: String,
    #[serde(flatten)]
    pub error: Error,
}

//! What people and triggers have done to a change since it started, and whether two of them are one person.

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::request::{LONGEST_REASON, LONGEST_STARTER, Origin};
use crate::text::shortened;
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Approve,
    Reject,
    Stop,
    Resume,
    Undo,
    Abandon,
    Keep,
    Recover,
    /// This and the next are done to an installation, and not to a change.
    Install,
    Uninstall,
}

impl Verb {
    /// Completes "the change was …". An undo or a stop may have been asked for and then have failed.
    pub fn past(self) -> &'static str {
        match self {
            Self::Approve => "approved",
            Self::Reject => "rejected",
            Self::Stop => "told to stop",
            Self::Resume => "resumed",
            Self::Undo => "told to undo",
            Self::Abandon => "abandoned",
            Self::Keep => "kept",
            Self::Recover => "taken over",
            Self::Install => "installed",
            Self::Uninstall => "uninstalled",
        }
    }
}

/// One thing that somebody has done to a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Act {
    pub act: Verb,
    pub at: Timestamp,
    #[serde(flatten)]
    pub origin: Origin,
    /// How many acts just before this one have been dropped from a long history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropped_before: Option<u32>,
}

impl Act {
    pub fn new(act: Verb, at: Timestamp, origin: Origin) -> Self {
        Self { act, at, origin, dropped_before: None }
    }

    /// An approver's answer does not pass through the checks of a request, so its text is cut to length here.
    pub fn answer(act: Verb, at: Timestamp, by: &str, reason: Option<&str>) -> Self {
        let started_by = Some(shortened(by, LONGEST_STARTER));
        Self::new(act, at, Origin { started_by, reason: reason.map(|text| shortened(text, LONGEST_REASON)) })
    }
}

/// Why `approver` may not approve a change that has `not_self` and that `starter` started, if they may not.
pub fn self_approval(starter: &str, approver: &str) -> Option<Error> {
    let (first, second) = (Identity::of(starter), Identity::of(approver));
    if first.name.eq_ignore_ascii_case(second.name) {
        let message = format!("`{approver}` cannot approve: the change has `not_self`, and `{starter}` started it");
        Some(Error::conflict("SelfApproval", message).hint("Ask somebody else to approve it"))
    } else if first.role.is_some() && first.role == second.role && (first.is_nameless() || second.is_nameless()) {
        let message = format!(
            "`{approver}` cannot approve: the change has `not_self`, and `{starter}` may be the same person, \
             because a tool made up the name of a session"
        );
        let hint = "Approve with another role. Or have everybody set `role_session_name` to their own name";
        Some(Error::conflict("SelfApproval", message).hint(hint))
    } else {
        None
    }
}

/// The parts of a caller's ARN that tell who it is.
struct Identity<'a> {
    /// The role, if the caller has assumed one.
    role: Option<&'a str>,
    /// The name of the user or of the role's session. Text that is no ARN is a name as a whole.
    name: &'a str,
}

impl<'a> Identity<'a> {
    fn of(caller: &'a str) -> Self {
        let resource = caller.strip_prefix("arn:").and_then(|rest| rest.splitn(5, ':').nth(4));
        match resource.and_then(|resource| resource.rsplit_once('/')) {
            Some((path, name)) => Self { role: path.strip_prefix("assumed-role/"), name },
            None => Self { role: None, name: caller },
        }
    }

    /// The AWS CLI and the SDKs name a session after the time, as in `botocore-session-1767225600`, so one person
    /// has a new name each hour. IAM Identity Center always uses the user's name, which may be a long number.
    fn is_nameless(&self) -> bool {
        const DIGITS_OF_A_TIME: usize = 10;
        !self.role.is_some_and(|role| role.starts_with("AWSReservedSSO_"))
            && self.name.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() >= DIGITS_OF_A_TIME)
    }
}

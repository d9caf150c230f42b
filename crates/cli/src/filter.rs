//! The flags of `list`.

use jiff::{SignedDuration, Timestamp};
use stepback_client::Filter;
use stepback_model::time::Expiry;

const STATUSES: [&str; 11] = [
    "done",
    "undone",
    "unchanged",
    "refused",
    "rolled-back",
    "stuck",
    "abandoned",
    "planning",
    "awaiting-approval",
    "running",
    "undoing",
];

#[derive(clap::Args)]
pub struct FilterFlags {
    /// Only changes with this outcome or status
    #[arg(long, value_parser = STATUSES)]
    outcome: Option<String>,
    /// Only those that started then or later: `7d` ago, on `2031-01-31` in UTC, or at `2031-01-31T18:00:00Z`
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Expiry>,
    /// Only those that started then or earlier. A date includes that whole day
    #[arg(long, value_name = "WHEN", value_parser = parse_until)]
    until: Option<Expiry>,
    /// Only those of this workflow
    #[arg(long, value_parser = crate::options::not_blank)]
    workflow: Option<String>,
    /// Only those whose starter contains this text, in any letter case
    #[arg(long, value_name = "TEXT", value_parser = crate::options::not_blank)]
    by: Option<String>,
    /// Only the latest N of those that match
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

impl FilterFlags {
    /// A duration counts back from `now`.
    pub fn at(self, now: Timestamp) -> Filter {
        let instant = |when| match when {
            Expiry::After(ago) => now.checked_sub(ago.duration()).unwrap_or(Timestamp::MIN),
            Expiry::At(time) => time,
        };
        Filter {
            status: self.outcome,
            since: self.since.map(instant),
            until: self.until.map(instant),
            workflow: self.workflow.as_deref().map(Into::into),
            by: self.by,
            limit: self.limit.map(|limit| limit as usize),
        }
    }
}

/// A time is written as the field `expires` is, where a date means its last second.
fn parse_until(text: &str) -> Result<Expiry, String> {
    match text.parse()? {
        Expiry::After(_) if text.contains('M') => Err("write minutes with a small `m`, and months as days".into()),
        when => Ok(when),
    }
}

fn parse_since(text: &str) -> Result<Expiry, String> {
    const FIRST_TO_LAST_SECOND: SignedDuration = SignedDuration::from_secs(86_399);
    Ok(match parse_until(text)? {
        Expiry::At(end) if text.len() <= "2031-01-31".len() => {
            Expiry::At(end.checked_sub(FIRST_TO_LAST_SECOND).unwrap_or(Timestamp::MIN))
        }
        when => when,
    })
}

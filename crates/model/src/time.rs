//! Durations and expiry dates as requests write them.

use std::fmt;
use std::str::FromStr;

pub use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

/// A whole number of seconds, written `30s`, `10m`, `4h`, `7d` or `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Seconds(pub u32);

const UNITS: [(char, u32); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];

impl Seconds {
    pub const fn minutes(minutes: u32) -> Self {
        Self(minutes * 60)
    }

    pub fn after(self, time: Timestamp) -> Timestamp {
        time.checked_add(self.duration()).unwrap_or(Timestamp::MAX)
    }

    /// The time from `start` to `end`, rounded up; zero if `end` is not later.
    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        let milliseconds = u64::try_from(end.as_millisecond() - start.as_millisecond()).unwrap_or(0);
        Self(u32::try_from(milliseconds.div_ceil(1000)).unwrap_or(u32::MAX))
    }

    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_secs(self.0.into())
    }
}

impl FromStr for Seconds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let sum = text.split_inclusive(char::is_alphabetic).try_fold(0u32, |sum, part| {
            let (number, size) = UNITS.iter().find_map(|(unit, size)| Some((part.strip_suffix(*unit)?, size)))?;
            sum.checked_add(number.trim().parse::<u32>().ok()?.checked_mul(*size)?)
        });
        match sum {
            Some(sum) if !text.is_empty() => Ok(Self(sum)),
            _ => Err("write a duration with its unit, such as `30s`, `10m`, `4h` or `7d`".into()),
        }
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        let mut text = String::new();
        for (unit, size) in UNITS {
            if rest >= size {
                text += &format!("{}{unit}", rest / size);
                rest %= size;
            }
        }
        f.pad(if text.is_empty() { "0s" } else { &text })
    }
}

impl TryFrom<String> for Seconds {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Seconds> for String {
    fn from(seconds: Seconds) -> Self {
        seconds.to_string()
    }
}

/// When what a change creates may be swept away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Expiry {
    After(Seconds),
    At(Timestamp),
}

impl Expiry {
    pub fn instant(self, started_at: Timestamp) -> Timestamp {
        match self {
            Self::After(seconds) => seconds.after(started_at),
            Self::At(time) => time,
        }
    }

    /// Completes "it expires …".
    pub fn phrase(self) -> String {
        match self {
            Self::After(seconds) => format!("in {seconds}"),
            Self::At(_) => format!("at {self}"),
        }
    }

    /// The value of the `ExpiresBy` tag.
    pub fn tag_value(self, started_at: Timestamp) -> String {
        format!("{:.0}", self.instant(started_at))
    }
}

impl FromStr for Expiry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let in_utc = |time: DateTime| TimeZone::UTC.to_timestamp(time).ok();
        let instant = if text.len() > "2031-01-31".len() {
            // There is no time zone database here, and `[Asia/Tokyo]` must not pass for UTC.
            text.parse().ok().or_else(|| in_utc(text.parse().ok().filter(|_| !text.contains('['))?))
        } else {
            // A date alone keeps the resource through the end of that day.
            text.parse::<Date>().ok().and_then(|date| in_utc(date.at(23, 59, 59, 0)))
        };
        instant.map(Self::At).or_else(|| text.parse().ok().map(Self::After)).ok_or_else(|| {
            "write a duration such as `7d`, a date such as `2031-01-31`, or `2031-01-31T18:00:00Z`".into()
        })
    }
}

impl fmt::Display for Expiry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::After(seconds) => write!(f, "{seconds}"),
            Self::At(time) => write!(f, "{time:.0}"),
        }
    }
}

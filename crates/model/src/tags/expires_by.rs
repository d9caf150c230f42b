//! Reads the tag `ExpiresBy` as people type it.

use jiff::civil::Date;

use crate::text::shortened;
use crate::time::{Expiry, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExpiresBy {
    At(Timestamp),
    Never,
    /// It can be read in two ways, or in none.
    Unclear(String),
}

impl ExpiresBy {
    pub fn read(tag: &str) -> Self {
        let text = tag.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_uppercase();
        let zoneless = text.strip_suffix("UTC").map_or(text.as_str(), str::trim_end);
        match epoch(&text).or_else(|| year_first(zoneless)).or_else(|| month_by_name(zoneless)) {
            Some(time) => Self::At(time),
            None if text == "NEVER" => Self::Never,
            None => Self::Unclear(shortened(tag, 80)),
        }
    }

    /// When it expired, or else why it is kept.
    pub fn passed(&self, now: Timestamp) -> Result<Timestamp, String> {
        match self {
            Self::At(time) if *time < now => Ok(*time),
            Self::At(time) => Err(format!("expires at {time:.0}")),
            Self::Never => Err("never expires".into()),
            Self::Unclear(text) => Err(format!("has an `ExpiresBy` that is not one clear date: `{text}`")),
        }
    }
}

/// Reads Unix time, but only with ten digits: fewer may be a date such as `20310131`, and more may be milliseconds.
fn epoch(text: &str) -> Option<Timestamp> {
    let is_number = text.len() == 10 && text.bytes().all(|byte| byte.is_ascii_digit());
    let seconds = text.parse().ok().filter(|_| is_number && !text.starts_with('0'))?;
    Timestamp::from_second(seconds).ok()
}

/// `rest` is empty, or a time of day with its separator.
fn instant(date: Date, rest: &str) -> Option<Timestamp> {
    // `0001-01-01` and `1970-01-01` are what programs write for "no date".
    let expiry = format!("{date}{rest}").parse().ok().filter(|_| date.year() > 1970)?;
    if let Expiry::At(time) = expiry { Some(time) } else { None }
}

fn year_first(text: &str) -> Option<Timestamp> {
    let (date, rest) = text.split_at(text.find([' ', 'T']).unwrap_or(text.len()));
    let separator = date.chars().nth(4).filter(|separator| "-/".contains(*separator))?;
    let [year, month, day] = date.split(separator).collect::<Vec<_>>()[..] else { return None };
    instant(Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()?, rest)
}

fn month_by_name(text: &str) -> Option<Timestamp> {
    let text = text.replace(',', "");
    // With two digits for the year, `01 Feb 03` could be read from either end.
    let has_year = text.rsplit([' ', '-']).next().is_some_and(|year| year.len() == 4);
    let formats = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y"];
    instant(formats.iter().filter(|_| has_year).find_map(|format| Date::strptime(format, &text).ok())?, "")
}

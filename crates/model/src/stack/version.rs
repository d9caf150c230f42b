//! A template's `Metadata.Version`, such as `v1.12.0`.

use std::str::FromStr;

/// Missing numbers count as zero, and a pre-release comes before its release.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: Vec<u64>,
    is_release: bool,
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_start_matches(['v', 'V']);
        let text = text.split_once('+').map_or(text, |(version, _)| version);
        // A date, such as `2031-01-31`, is three numbers.
        let is_date = text.split('-').count() == 3 && !text.contains('.');
        let (numbers, pre_release) =
            text.split_once('-').filter(|_| !is_date).map_or((text, None), |(numbers, rest)| (numbers, Some(rest)));
        let numbers: Result<Vec<u64>, _> = numbers.split(['.', '-']).map(str::parse).collect();
        let mut numbers = numbers.map_err(|_| "write a version such as `v1.12.0`")?;
        while numbers.last() == Some(&0) {
            numbers.pop();
        }
        Ok(Self { numbers, is_release: pre_release.is_none() })
    }
}

//! A template's `Metadata.Version`, such as `v1.12.0`.

use std::str::FromStr;

/// A version that can be compared. Missing numbers count as zero, and a pre-release comes before its release.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: Vec<u64>,
    is_release: bool,
}

impl Version {
    /// Gives nothing for text that is absent or is no version. That compares lower than any version.
    pub(crate) fn of(text: Option<&str>) -> Option<Self> {
        text?.parse().ok()
    }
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

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn versions_compare_by_their_numbers() {
        let ascending = ["v1.2.0-rc1", "1.2", "v1.9.9", "V1.10.0+build7", "2", "2031-01-31", "2031-02-01"]
            .map(|text| text.parse::<Version>().unwrap());
        assert!(ascending.is_sorted_by(|a, b| a < b));
        assert_eq!("v1.2.0".parse::<Version>(), "1.2".parse());
        assert!(["", "latest", "1..2"].iter().all(|text| text.parse::<Version>().is_err()));
    }
}

//! Durations and expiry.

use stepback_model::time::{Expiry, Seconds, Timestamp};

fn noon() -> Timestamp {
    "2031-01-01T12:00:00.25Z".parse().expect("a time")
}

#[test]
fn a_duration_is_read_in_any_units_and_written_in_the_largest() {
    for (text, seconds, written) in
        [("0s", 0, "0s"), ("90s", 90, "1m30s"), ("10M", 600, "10m"), ("1h 30m", 5400, "1h30m"), ("7d", 604_800, "7d")]
    {
        assert_eq!(text.parse(), Ok(Seconds(seconds)));
        assert_eq!(Seconds(seconds).to_string(), written);
    }
}

#[test]
fn a_duration_needs_a_whole_number_that_fits_and_a_known_unit() {
    for text in ["", "30", "s", "1h30", "-1s", "1.5h", "5ms", "2w", "5é", "99999d", "4294967295s1s"] {
        assert!(text.parse::<Seconds>().is_err(), "{text}");
    }
}

#[test]
fn the_time_between_is_rounded_up_and_never_negative() {
    let later = "2031-01-01T12:00:02Z".parse().expect("a time");
    assert_eq!((Seconds::between(noon(), later), Seconds::between(later, noon())), (Seconds(2), Seconds(0)));
}

#[test]
fn an_expiry_becomes_a_whole_second_in_utc() {
    for (text, tag) in [
        ("7d", "2031-01-08T12:00:00Z"),
        ("2031-01-31", "2031-01-31T23:59:59Z"),
        ("2031-01-31T18", "2031-01-31T18:00:00Z"),
        ("2031-01-31 18:00", "2031-01-31T18:00:00Z"),
        ("2031-01-31T18:00:00+01:00", "2031-01-31T17:00:00Z"),
    ] {
        assert_eq!(text.parse::<Expiry>().map(|expiry| expiry.tag_value(noon())).as_deref(), Ok(tag));
    }
}

#[test]
fn an_expiry_is_refused_rather_than_guessed() {
    for text in [
        "",
        "tomorrow",
        "7",
        "01/02/2031",
        "2031-13-01",
        "9999-12-31",
        "2031-01-31T18:00[Asia/Tokyo]",
        "2031-01-31[Asia/Tokyo]",
    ] {
        assert!(text.parse::<Expiry>().is_err(), "{text}");
    }
}

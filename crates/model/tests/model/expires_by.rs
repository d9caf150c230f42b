//! The tag `ExpiresBy`, as people type it.

use stepback_model::tags::{ExpiresBy, ManagedTags, Marks};

#[test]
fn each_usual_way_to_write_a_time_is_read() {
    let forms = [
        ("2025-01-31T18:30:00Z", "2025-01-31T18:30:00Z"),
        ("2025-01-31t18:30:00.000z", "2025-01-31T18:30:00Z"),
        ("2025-01-31T18:30:00+02:00", "2025-01-31T16:30:00Z"),
        ("2025-01-31 18:30:00", "2025-01-31T18:30:00Z"),
        (" 2025-01-31  18:30 utc ", "2025-01-31T18:30:00Z"),
        ("2025-01-31", "2025-01-31T23:59:59Z"),
        ("2025/01/02", "2025-01-02T23:59:59Z"),
        ("2025/1/2 08:00", "2025-01-02T08:00:00Z"),
        ("31 Jan 2025", "2025-01-31T23:59:59Z"),
        ("1 JANUARY 2025", "2025-01-01T23:59:59Z"),
        ("jan 31, 2025", "2025-01-31T23:59:59Z"),
        ("1738348200", "2025-01-31T18:30:00Z"),
    ];
    for (text, time) in forms {
        assert_eq!(ExpiresBy::read(text), ExpiresBy::At(time.parse().unwrap()), "{text}");
    }
    assert_eq!(ExpiresBy::read(" Never"), ExpiresBy::Never);
}

#[test]
fn what_can_be_read_two_ways_or_not_at_all_is_unclear() {
    let forms = [
        "",
        "01/02/2025",
        "31/01/2025",
        "01-02-03",
        "01 Feb 03",
        "20250131",
        "2025",
        "0",
        "-1",
        "1738348200000",
        "189345600",
        "7d",
        "2025-02-30",
        "2025-01-31 EST",
        "2025-01-31T18:30[Asia/Tokyo]",
        "0001-01-01T00:00:00Z",
        "1970-01-01",
        "tomorrow",
        "２０２５-01-31",
        "2025é01",
    ];
    for text in forms {
        assert!(matches!(ExpiresBy::read(text), ExpiresBy::Unclear(_)), "{text}");
    }
}

#[test]
fn the_key_may_have_any_letter_case_but_two_must_agree() {
    let is_expired = |tags: &[(&str, &str)]| {
        let marks = Marks::read(tags.iter().copied(), &ManagedTags::parse(""));
        marks.expires_by().is_some() && marks.check_expired("2030-01-01T00:00:00Z".parse().unwrap()).is_ok()
    };
    assert!(
        is_expired(&[("EXPIRESBY", "2025-01-31")])
            && is_expired(&[("ExpiresBy", "2025-01-31"), ("expiresby", "2025-01-31")])
    );
    assert!(!is_expired(&[("ExpiresBy", "2025-01-31"), ("expiresby", "2031-01-31")]));
}

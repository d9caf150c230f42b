//! Route 53's pages, and the kinds of record that it keeps apart.

use stepback_sandbox::resources::HostedZone;
use stepback_sandbox::sample::HOSTED_ZONE;
use stepback_sandbox::texts_of;

use crate::aws::Aws;

fn records(aws: &mut Aws, query: &str, body: &str) -> String {
    aws.rest(&format!("/2013-04-01/hostedzone/{HOSTED_ZONE}/rrset"), query, body)
}

/// The code of the error, if there is one.
fn change(aws: &mut Aws, action: &str, name: &str, kind: &str, rest: &str) -> String {
    let body = format!("<Change><Action>{action}</Action><Name>{name}</Name><Type>{kind}</Type>{rest}</Change>");
    texts_of(&records(aws, "", &body), "Code").concat()
}

fn weighted(identifier: u32, weight: u32) -> String {
    format!("<SetIdentifier>{identifier}</SetIdentifier><Weight>{weight}</Weight><TTL>60</TTL><Value>192.0.2.1</Value>")
}

#[test]
fn a_page_may_end_among_the_sets_of_one_name() {
    let mut aws = Aws::lagging(0);
    (1..=7).for_each(|id| assert_eq!(change(&mut aws, "CREATE", "pool.example.com", "A", &weighted(id, 1)), ""));
    let first = records(&mut aws, "", "");
    assert_eq!(texts_of(&first, "NextRecordIdentifier"), ["4"]);
    let second = records(&mut aws, "name=pool.example.com.&type=A&identifier=4", "");
    assert_eq!(texts_of(&second, "SetIdentifier"), ["4", "5", "6", "7"]);
}

#[test]
fn zones_come_in_pages() {
    let mut aws = Aws::lagging(0);
    let zone = |number| (format!("Z{number}"), HostedZone { name: format!("{number}.test."), ..HostedZone::default() });
    aws.all().hosted_zones.extend((1..=5).map(zone));
    assert_eq!(texts_of(&aws.rest("/2013-04-01/hostedzone", "", ""), "NextMarker"), ["Z5"]);
    assert_eq!(texts_of(&aws.rest("/2013-04-01/hostedzone", "marker=Z5", ""), "Name"), ["5.test."]);
}

#[test]
fn a_change_is_refused_as_route_53_refuses_it() {
    let (plain, refused) = ("<TTL>60</TTL><Value>192.0.2.1</Value>", "InvalidChangeBatch");
    let alias = |name| format!("<HostedZoneId>{HOSTED_ZONE}</HostedZoneId><DNSName>{name}</DNSName>");
    let cases = [
        ("UPSERT", "pool.example.com", "A", plain.to_owned(), refused),
        ("DELETE", "pool.example.com", "A", weighted(1, 9), refused),
        ("DELETE", "pool.example.com", "A", weighted(1, 5), ""),
        ("CREATE", "pool.example.com", "AAAA", plain.to_owned(), refused),
        ("CREATE", "pool.example.com", "AAAA", plain.replace("192.0.2.1", "2001:db8::1"), ""),
        ("CREATE", "example.com", "CNAME", plain.to_owned(), refused),
        ("CREATE", "example.com", "A", alias("nowhere.example.com"), refused),
        ("CREATE", "example.com", "A", alias("api.example.com") + plain, "InvalidInput"),
        ("CREATE", "example.com", "A", alias("api.example.com"), ""),
    ];
    for (action, name, kind, rest, code) in cases {
        let mut aws = Aws::lagging(0);
        change(&mut aws, "CREATE", "pool.example.com", "A", &weighted(1, 5));
        assert_eq!(change(&mut aws, action, name, kind, &rest), code, "{action} {name} {rest}");
    }
}

#[test]
fn a_wildcard_reads_in_octal_and_an_alias_has_no_ttl() {
    let mut aws = Aws::lagging(0);
    change(&mut aws, "CREATE", "*.Example.com", "A", "<HostedZoneId>Z2</HostedZoneId><DNSName>lb.test</DNSName>");
    let page = records(&mut aws, "maxitems=1", "");
    assert_eq!(texts_of(&page, "Name"), ["\\052.example.com."]);
    assert!(page.contains("<DNSName>lb.test.</DNSName>") && !page.contains("<TTL>"), "{page}");
}

//! The addresses that a check never connects to. Only the function that decides is tested, so nothing connects anywhere.

use stepback_core::Settings;
use stepback_model::destination::{Destination, Loopback, objection};
use stepback_model::report::Engine;

fn objections(address: &str) -> [Option<&'static str>; 2] {
    let address = address.parse().expect("an address");
    [Loopback::Allowed, Loopback::Forbidden].map(|loopback| objection(address, loopback))
}

#[test]
fn a_link_local_or_metadata_address_is_forbidden_in_every_form() {
    for address in [
        "169.254.169.254",
        "169.254.170.2",
        "169.254.0.0",
        "169.254.255.255",
        "100.100.100.200",
        "168.63.129.16",
        "192.0.0.192",
        "fe80::1",
        "febf:ffff::1",
        "fd00:ec2::254",
        "fd00:ec2::23",
        "fd20:ce::254",
        "::ffff:169.254.169.254",
        "::169.254.169.254",
        "::ffff:0:169.254.169.254",
        "64:ff9b::169.254.169.254",
        "64:ff9b:1::169.254.169.254",
        "64:ff9b:1:a9fe:a9:fe00::",
        "64:ff9b:1:a9:fe:a9fe::",
        "64:ff9b:1:0:a9:fea9:fe00:0",
        "2002:a9fe:a9fe::1",
        "2001:0:c000:201::5601:5601",
        "2001:db8::5efe:169.254.169.254",
    ] {
        assert_eq!(objections(address), [Some("a link-local or metadata address"); 2], "{address}");
    }
}

#[test]
fn an_address_that_is_no_one_server_is_forbidden() {
    for address in ["0.0.0.0", "::", "::ffff:0.0.0.0", "224.0.0.1", "ff02::1", "255.255.255.255"] {
        assert_eq!(objections(address), [Some("not the address of one server"); 2], "{address}");
    }
}

#[test]
fn loopback_is_forbidden_only_in_an_installation() {
    let rule = |engine| Settings::new(engine, "stepback").loopback();
    assert_eq!([Engine::Direct, Engine::StepFunctions].map(rule), [Loopback::Allowed, Loopback::Forbidden]);
    for address in ["127.0.0.1", "127.255.0.9", "::1", "::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::127.0.0.1"] {
        assert_eq!(objections(address).map(|objection| objection.is_some()), [false, true], "{address}");
    }
}

#[test]
fn public_and_private_addresses_are_allowed() {
    let v4 = ["203.0.113.10", "10.0.0.5", "100.64.0.1", "169.253.255.255", "169.255.0.0"];
    let v6 = [
        "2001:db8::1",
        "fd12::1",
        "fd00:ec3::254",
        "::ffff:10.0.0.5",
        "64:ff9b::203.0.113.10",
        "64:ff9b:1::203.0.113.10",
    ];
    for address in [v4.as_slice(), &v6].concat() {
        assert_eq!(objections(address), [None; 2], "{address}");
    }
}

/// The rule sees addresses and not text, so no spelling gets round it.
#[test]
fn every_spelling_of_a_host_is_read_as_its_address() {
    for host in [
        "127.0.0.1",
        "127.1",
        "2130706433",
        "0x7f000001",
        "0177.0.0.1",
        "127.0.0.1.",
        "%31%32%37.0.0.1",
        "１２７。0。0。1",
    ] {
        let destination = Destination::parse(&format!("{host}:80")).expect("a destination");
        assert_eq!(destination.address(), Some([127, 0, 0, 1].into()), "{host}");
    }
}

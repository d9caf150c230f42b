//! Where a check connects to, and where it never may.
//!
//! Whoever writes a request must not be able to read a metadata service's credentials through a check's error.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use crate::error::{Error, Result};

/// The metadata services that are not link-local: those of Alibaba Cloud, Azure and Oracle Cloud. `direct` may run there.
const METADATA_V4: [Ipv4Addr; 3] =
    [Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(168, 63, 129, 16), Ipv4Addr::new(192, 0, 0, 192)];
/// The first 32 bits of the IPv6 metadata services of AWS, Google Cloud and Oracle Cloud.
const METADATA_V6: [[u16; 2]; 3] = [[0xfd00, 0xec2], [0xfd20, 0xce], [0xfd00, 0xc1]];

/// Whether a check may connect to the machine that it runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loopback {
    Allowed,
    /// On Lambda, the runtime's own API listens there.
    Forbidden,
}

/// Why a check may not connect to this address. It completes "The address is …".
pub fn objection(address: IpAddr, loopback: Loopback) -> Option<&'static str> {
    let is_metadata = match address {
        IpAddr::V4(v4) => v4.is_link_local() || METADATA_V4.contains(&v4),
        IpAddr::V6(v6) => v6.is_unicast_link_local() || METADATA_V6.iter().any(|own| v6.segments().starts_with(own)),
    };
    if is_metadata {
        Some("a link-local or metadata address")
    } else if address.is_unspecified() || address.is_multicast() || address == Ipv4Addr::BROADCAST {
        Some("not the address of one server")
    } else if address.is_loopback() {
        (loopback == Loopback::Forbidden).then_some("a loopback address, which an installation never connects to")
    } else if let IpAddr::V6(v6) = address {
        embedded(v6).into_iter().find_map(|v4| objection(v4.into(), loopback))
    } else {
        None
    }
}

/// The IPv4 addresses that an IPv6 address may stand for.
fn embedded(address: Ipv6Addr) -> Vec<Ipv4Addr> {
    let bytes = address.octets();
    let at = |positions: [usize; 4]| Ipv4Addr::from(positions.map(|position| bytes[position]));
    let (last, words) = (at([12, 13, 14, 15]), address.segments());
    let mut all = match words {
        // Compatible, mapped, translated, and NAT64's well-known prefix.
        [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0, 0, 0, 0, 0xffff, 0, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..] => vec![last],
        // NAT64's prefix for local use may have any of four lengths. Those that do not apply often read as zero.
        [0x64, 0xff9b, 1, ..] => {
            let candidates = [at([6, 7, 9, 10]), at([7, 9, 10, 11]), at([9, 10, 11, 12]), last];
            candidates.into_iter().filter(|v4| !v4.is_unspecified() && !v4.is_multicast()).collect()
        }
        // 6to4.
        [0x2002, ..] => vec![at([2, 3, 4, 5])],
        // Teredo has its server's address, and its client's with every bit inverted.
        [0x2001, 0, ..] => vec![at([4, 5, 6, 7]), !last],
        _ => Vec::new(),
    };
    // ISATAP, under any prefix.
    all.extend(matches!(words, [_, _, _, _, 0 | 0x200, 0x5efe, ..]).then_some(last));
    all
}

/// A host and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    pub host: Host,
    pub port: u16,
}

impl Destination {
    /// Parses `HOST:PORT`. It fails with how to mend the text.
    pub fn parse(text: &str) -> Result<Self, String> {
        let parts = text.rsplit_once(':').and_then(|(host, port)| {
            Some(Self { host: Host::parse(host).ok()?, port: port.parse().ok().filter(|port| *port > 0)? })
        });
        parts.ok_or_else(|| "write a host and a port, such as `db.example.com:5432`".into())
    }

    /// Where a URL leads, provided that a check may ask for it. It fails with how to mend the URL.
    pub fn of_url(url: &Url) -> Result<Self, String> {
        if !url.username().is_empty() || url.password().is_some() {
            return Err("remove the user and the password, because plans and results show the URL".into());
        }
        match (url.scheme(), url.host(), url.port_or_known_default()) {
            ("http" | "https", Some(host), Some(port @ 1..)) => Ok(Self { host: host.to_owned(), port }),
            _ => Err(URL_FIX.into()),
        }
    }

    /// Its address, if that is known without asking DNS.
    pub fn address(&self) -> Option<IpAddr> {
        match &self.host {
            Host::Ipv4(v4) => Some((*v4).into()),
            Host::Ipv6(v6) => Some((*v6).into()),
            Host::Domain(_) => None,
        }
    }

    /// Fails if a check may not connect to `address`, which is one of this host's.
    pub fn vet(&self, address: IpAddr, loopback: Loopback) -> Result<()> {
        let Some(why) = objection(address, loopback) else { return Ok(()) };
        let message = match &self.host {
            Host::Domain(name) => format!("`{name}` resolves to `{address}`, which is {why}"),
            _ => format!("`{address}` is {why}"),
        };
        Err(Error::conflict("ForbiddenAddress", message).hint("Check the service at its own address"))
    }
}

const URL_FIX: &str = "write a URL that begins with `https://` or `http://`";

/// Parses the URL of a check. It fails with how to mend the text.
pub fn parse_url(text: &str) -> Result<(Url, Destination), String> {
    let url = Url::parse(text).map_err(|_| URL_FIX)?;
    Destination::of_url(&url).map(|destination| (url, destination))
}

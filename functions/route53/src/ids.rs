//! The ids of hosted zones, and DNS names.

use std::str::FromStr;

use stepback_model::ids::{LockKey, is_word};
use stepback_model::text_id;

text_id!(
    /// The id of a hosted zone, without `/hostedzone/`.
    HostedZoneId
);
text_id!(
    /// A DNS name in lower case, without its final dot.
    DnsName
);

impl DnsName {
    /// Reads a name as Route 53 spells it: with a final dot, and `\052` for `*`.
    pub fn from_route53(name: &str) -> Self {
        Self(name.trim_end_matches('.').replace("\\052", "*").to_ascii_lowercase())
    }

    /// Whether this name is `zone` or lies below it.
    pub fn is_within(&self, zone: &DnsName) -> bool {
        self == zone || self.0.ends_with(&format!(".{zone}"))
    }

    /// The lock on the records of this name, in whatever zone.
    pub fn lock_key(&self) -> LockKey {
        LockKey::of("dns", self)
    }

    /// The name by which a request accepts that this record stops working.
    pub fn loss_name(&self) -> String {
        format!("dns:{self}")
    }
}

impl FromStr for DnsName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let labels = name.strip_prefix("*.").unwrap_or(&name);
        if name.len() <= 253 && labels.split('.').all(|label| is_word(label, 63)) {
            Ok(Self(name))
        } else {
            Err("write a DNS name such as `www.example.com`, with Punycode (`xn--`) for other alphabets".into())
        }
    }
}

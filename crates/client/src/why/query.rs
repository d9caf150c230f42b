//! Tells what kind of name a person has typed.

use std::net::Ipv4Addr;
use std::str::FromStr;

use stepback_ec2::Resource::{self, *};

use super::Subject;

/// Longer than any name or ARN that it could mean.
const LONGEST: usize = 512;

const ID_PREFIXES: [(&str, Resource); 13] = [
    ("eipalloc", Address),
    ("nat", NatGateway),
    ("rtb", RouteTable),
    ("subnet", Subnet),
    ("vpc", Vpc),
    ("igw", InternetGateway),
    ("sg", SecurityGroup),
    ("acl", NetworkAcl),
    ("eni", Interface),
    ("vpce", Endpoint),
    ("pcx", Peering),
    ("vgw", VpnGateway),
    ("eigw", EgressOnlyGateway),
];

/// An EC2 id, an Elastic IP, a name or ARN in Batch or of a stack, a DNS name, a `Name` tag or a `stepback:name`.
///
/// Make one with [`str::parse`].
#[derive(Clone, Debug)]
pub struct Query {
    pub(super) text: String,
    pub(super) meaning: Meaning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meaning {
    Exactly(Subject),
    Ip(Ipv4Addr),
    /// A `Name` tag, a `stepback:name`, a name in Batch, a stack's name or a DNS name, or several of these at once.
    Name,
}

impl FromStr for Query {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if !(1..=LONGEST).contains(&text.chars().count()) {
            return Err(format!("write an id, an IP, an ARN or a name, of up to {LONGEST} characters"));
        }
        let exact = ec2_id(text).or_else(|| in_arn(text)).map(Meaning::Exactly);
        Ok(Self {
            text: text.to_owned(),
            meaning: exact.or(text.parse().ok().map(Meaning::Ip)).unwrap_or(Meaning::Name),
        })
    }
}

impl Query {
    pub(super) fn literally(&self) -> Subject {
        match &self.meaning {
            Meaning::Exactly(subject) => subject.clone(),
            _ => Subject { kind: None, id: self.text.clone() },
        }
    }
}

pub fn ec2_id(text: &str) -> Option<Subject> {
    let id = text.to_ascii_lowercase();
    let (prefix, digits) = id.split_once('-')?;
    let resource = ID_PREFIXES.iter().find(|(known, _)| *known == prefix).map(|(_, resource)| *resource);
    let has_digits = matches!(digits.len(), 8 | 17) && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    (has_digits && (resource.is_some() || prefix == "i")).then_some(Subject { kind: resource.map(Into::into), id })
}

fn in_arn(text: &str) -> Option<Subject> {
    let (kind, name) = text.strip_prefix("arn:")?.rsplit(':').next()?.split_once('/')?;
    match kind {
        _ if name.is_empty() => None,
        "compute-environment" => Some(Subject::new(ComputeEnvironment, name)),
        "job-queue" => Some(Subject::new(JobQueue, name)),
        "stack" => name.split('/').next().map(Subject::stack),
        _ => ec2_id(name),
    }
}

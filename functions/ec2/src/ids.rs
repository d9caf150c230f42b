//! The ids of EC2's resources. Parsing checks what a user typed; what AWS returns is taken as it is.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use stepback_model::request::{FieldType, Format, format};
use stepback_model::text_id;

/// The types of resource that a request may name by tags.
pub mod types {
    pub const ADDRESS: &str = "address";
    pub const INSTANCE: &str = "instance";
    pub const INTERFACE: &str = "interface";
    pub const ROUTE_TABLE: &str = "route-table";
    pub const SECURITY_GROUP: &str = "security-group";
    pub const SUBNET: &str = "subnet";
    pub const VPC: &str = "vpc";
    /// What an address can be attached to.
    pub const TARGETS: &[&str] = &[INSTANCE, INTERFACE];
}

/// With a last argument, a request may name such a resource by its tags too.
macro_rules! ec2_id {
    ($name:ident, $prefix:literal, $what:literal $(, $type:expr)?) => {
        text_id!(
            #[doc = concat!("The id of ", $what, ".")]
            $name
        );

        impl FieldType for $name {
            fn format() -> Format<Self> {
                let prefix = $prefix.trim_end_matches('-');
                id_format(prefix, &[$($type)?])
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let id = text.to_ascii_lowercase();
                match id.strip_prefix($prefix) {
                    Some(digits) if is_id_digits(digits) => Ok(Self(id)),
                    _ => {
                        Err(concat!("write the id of ", $what, ": `", $prefix, "` and 8 or 17 hexadecimal digits")
                            .into())
                    }
                }
            }
        }
    };
}

pub fn is_id_digits(digits: &str) -> bool {
    matches!(digits.len(), 8 | 17) && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The format of an id with one of `prefixes`, such as `i|eni`. Tags can stand for it if there are `types` to search.
pub(crate) fn id_format<T>(prefixes: &'static str, types: &'static [&'static str]) -> Format<T>
where
    T: FromStr<Err = String> + 'static,
{
    if types.is_empty() {
        return format::string(&id_pattern(prefixes), str::parse::<T>);
    }
    let parse = |text: &str| {
        let is_id = text.split_once('-').is_some_and(|(_, digits)| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let by_name = if is_id { "" } else { ". To find it by its name, write `{ tags: { Name: NAME } }`" };
        text.parse().map_err(|fix| format!("{fix}{by_name}"))
    };
    format::string(&id_pattern(prefixes), parse).or_tags(types, prefixes.split('|').next().unwrap_or_default())
}

/// The pattern of EC2's ids, for prefixes such as `i|eni`.
pub(crate) fn id_pattern(prefixes: &str) -> String {
    format!("({prefixes})-[0-9a-fA-F]{{8}}([0-9a-fA-F]{{9}})?")
}

ec2_id!(AllocationId, "eipalloc-", "an Elastic IP", types::ADDRESS);
ec2_id!(InstanceId, "i-", "an instance", types::INSTANCE);
ec2_id!(InterfaceId, "eni-", "a network interface", types::INTERFACE);
ec2_id!(NatGatewayId, "nat-", "a NAT gateway");
ec2_id!(RouteTableId, "rtb-", "a route table", types::ROUTE_TABLE);
ec2_id!(SecurityGroupId, "sg-", "a security group", types::SECURITY_GROUP);
ec2_id!(SubnetId, "subnet-", "a subnet", types::SUBNET);
ec2_id!(VpcId, "vpc-", "a VPC", types::VPC);

text_id!(
    /// The name of an availability zone.
    Zone
);
text_id!(
    /// The value of the tag on an address that serves, or is kept for, the egress of one VPC in one zone.
    EgressMark
);

impl EgressMark {
    /// The key of the tag.
    pub const TAG: &str = "stepback:egress";

    pub fn of(vpc: &VpcId, zone: &Zone) -> Self {
        Self(format!("{vpc}/{zone}"))
    }

    /// The VPC that it names. Absent if somebody has given the tag a value of another form.
    pub fn vpc(&self) -> Option<VpcId> {
        Some(self.0.split_once('/')?.0.into())
    }
}

/// What an address can be attached to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum TargetId {
    Instance(InstanceId),
    Interface(InterfaceId),
}

impl TargetId {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Instance(id) => id.as_str(),
            Self::Interface(id) => id.as_str(),
        }
    }

    /// The code with which EC2 reports it as unknown.
    pub fn not_found_code(&self) -> &'static str {
        match self {
            Self::Instance(_) => "InvalidInstanceID.NotFound",
            Self::Interface(_) => "InvalidNetworkInterfaceID.NotFound",
        }
    }
}

impl FromStr for TargetId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::Instance).or_else(|_| text.parse().map(Self::Interface)).map_err(|_| {
            "write the id of an instance or a network interface: `i-` or `eni-` and 8 or 17 hexadecimal digits".into()
        })
    }
}

impl TryFrom<String> for TargetId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<TargetId> for String {
    fn from(id: TargetId) -> Self {
        id.as_str().to_owned()
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

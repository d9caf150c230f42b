//! The requests `network-create`, `network-delete` and `subnet-route`.

use ipnet::Ipv4Net;
use serde::Serialize;

use super::address::parse_name;
use super::fields::Fields;
use crate::ids::{RouteTableId, SubnetId, VpcId, Zone, is_id_digits, is_word};

const MOST_SUBNETS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NetworkCreate {
    pub name: String,
    pub cidr: Ipv4Net,
    pub subnets: Vec<WantedSubnet>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct WantedSubnet {
    pub name: String,
    pub cidr: Ipv4Net,
    pub availability_zone: Zone,
    pub public: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doomed {
    Name(String),
    VpcId(VpcId),
    /// Only this NAT gateway or internet gateway.
    GatewayId(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NetworkDelete {
    #[serde(flatten)]
    pub doomed: Doomed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SubnetRoute {
    pub subnet_id: SubnetId,
    pub route_table_id: RouteTableId,
}

pub fn overlap(a: Ipv4Net, b: Ipv4Net) -> bool {
    a.contains(&b) || b.contains(&a)
}

fn parse_block(text: &str) -> Result<Ipv4Net, String> {
    let block: Ipv4Net = text.parse().map_err(|_| "write an IPv4 block such as `10.0.0.0/16`")?;
    let reserved = matches!(block.addr().octets(), [0 | 127 | 224.., ..] | [169, 254, ..]);
    match block.prefix_len() {
        ..16 | 29.. => Err("use a size from `/16` to `/28`, as EC2 demands".into()),
        _ if block != block.trunc() => Err(format!("did you mean `{}`?", block.trunc())),
        _ if reserved => Err("use a block that is not reserved, such as one within `10.0.0.0/8`".into()),
        _ => Ok(block),
    }
}

impl WantedSubnet {
    fn read(fields: &mut Fields<'_>) -> Option<Self> {
        for (name, example) in [("name", "private-a"), ("cidr", "10.0.1.0/24"), ("availability_zone", "us-east-1a")] {
            fields.require(name, example);
        }
        // It becomes a part of a path in the outputs.
        let name = fields.optional_with("name", |text| match is_word(text, 64) && !text.contains('.') {
            true => Ok(text.to_owned()),
            false => Err("use 1 to 64 letters, digits, `-` or `_`".into()),
        });
        let cidr = fields.optional_with("cidr", parse_block);
        let zone = fields.optional_with("availability_zone", |text| match is_word(text, 64) {
            true => Ok(text.to_ascii_lowercase().as_str().into()),
            false => Err("write a zone such as `us-east-1a`".into()),
        });
        let public = fields.flag("public");
        Some(Self { name: name?, cidr: cidr?, availability_zone: zone?, public })
    }
}

impl NetworkCreate {
    pub(super) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        fields.require("name", "staging");
        fields.require("cidr", "10.0.0.0/16");
        fields.require("subnets", "[{ name: private-a, cidr: 10.0.1.0/24, availability_zone: us-east-1a }]");
        let (name, cidr) = (fields.optional_with("name", parse_name), fields.optional_with("cidr", parse_block));
        let mut subnets = if fields.is_within("subnets", MOST_SUBNETS) {
            fields.objects("subnets", WantedSubnet::read)
        } else {
            Vec::new()
        };
        // Their order means nothing, so it must not alter the plan.
        subnets.sort_by(|a, b| a.name.cmp(&b.name));
        for (index, subnet) in subnets.iter().enumerate() {
            let WantedSubnet { name, cidr: block, .. } = subnet;
            if let Some(cidr) = cidr.filter(|cidr| !cidr.contains(block)) {
                fields.problem(
                    format!("Subnet `{name}` (`{block}`) lies outside `{cidr}`"),
                    "Choose a block within the VPC's",
                );
            }
            if subnets[..index].iter().any(|other| other.name == *name) {
                fields.problem(format!("Two subnets are named `{name}`"), "Give each its own name");
            }
            if let Some(other) = subnets[..index].iter().find(|other| overlap(other.cidr, *block)) {
                let message = format!("Subnets `{}` (`{}`) and `{name}` (`{block}`) overlap", other.name, other.cidr);
                fields.problem(message, "Give each a block of its own");
            }
        }
        Some(Self { name: name?, cidr: cidr?, subnets })
    }
}

impl NetworkDelete {
    pub(super) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        fields.require_one_of(&["name", "vpc_id", "gateway_id"], "name: staging");
        let gateway = fields.optional_with("gateway_id", |text| match text.to_ascii_lowercase().split_once('-') {
            Some((kind @ ("nat" | "igw"), digits)) if is_id_digits(digits) => Ok(format!("{kind}-{digits}")),
            _ => Err("write the id of a NAT gateway or an internet gateway".into()),
        });
        let (name, vpc) = (fields.optional_with("name", parse_name), fields.optional("vpc_id"));
        Some(Self { doomed: name.map(Doomed::Name).or(vpc.map(Doomed::VpcId)).or(gateway.map(Doomed::GatewayId))? })
    }
}

impl SubnetRoute {
    pub(super) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        let subnet_id = fields.required("subnet_id", "subnet-0123456789abcdef0");
        let route_table_id = fields.required("route_table_id", "rtb-0123456789abcdef0");
        Some(Self { subnet_id: subnet_id?, route_table_id: route_table_id? })
    }
}

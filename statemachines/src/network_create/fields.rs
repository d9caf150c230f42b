//! The fields of a request for `network-create`.

use ipnet::Ipv4Net;
use stepback_ec2::fields::{block, overlap};
use stepback_ec2::ids::Zone;
use stepback_model::declare;
use stepback_model::ids::is_word;
use stepback_model::request::{Field, FieldType, Fields, Format, format};

declare! {
    /// Creates a VPC with its subnets.
    pub struct NetworkCreate {
        /// Names the network. A later request finds the VPC again by this value of the tag `stepback:name`. It is
        /// also the VPC's `Name`, unless `tags` has one.
        pub name: String = Field::required("staging").format(format::name()),
        /// The VPC's IPv4 block, from `/16` to `/28`.
        pub cidr: Ipv4Net = Field::required("10.0.0.0/16").format(block()),
        /// The VPC's subnets, up to 32.
        pub subnets: Vec<WantedSubnet> =
            Field::required("[{ name: private-a, cidr: 10.0.1.0/24, availability_zone: us-east-1a }]")
                .format(Vec::<WantedSubnet>::format().map(by_name))
                .check(check_subnets),
    }
}

declare! {
    /// A subnet that the network should have.
    pub struct WantedSubnet {
        /// Names the subnet within its network.
        pub name: String = Field::required("private-a").format(subnet_name()),
        /// An IPv4 block within the VPC's.
        pub cidr: Ipv4Net = Field::required("10.0.1.0/24").format(block()),
        /// Its zone, such as `us-east-1a`.
        pub availability_zone: Zone = Field::required("us-east-1a"),
        /// Gives it a route to an internet gateway. It still does not auto-assign public IPs.
        pub public: bool = Field::defaults_to(false),
    }
}

/// The name becomes a part of a path in the outputs, so it cannot have a dot.
fn subnet_name() -> Format<String> {
    format::text_if(|text| is_word(text, 64) && !text.contains('.'), "use 1 to 64 letters, digits, `-` or `_`")
        .matching("[A-Za-z0-9_-]{1,64}")
}

/// The order of the subnets means nothing, so it must not alter the plan.
fn by_name(mut subnets: Vec<WantedSubnet>) -> Vec<WantedSubnet> {
    subnets.sort_by(|a, b| a.name.cmp(&b.name));
    subnets
}

fn check_subnets(subnets: &mut [WantedSubnet], fields: &mut Fields<'_>) {
    let cidr = block().peek(fields, "cidr");
    for (index, subnet) in subnets.iter().enumerate() {
        let WantedSubnet { name, cidr: own, .. } = subnet;
        if let Some(cidr) = cidr.filter(|cidr| !cidr.contains(own)) {
            fields
                .problem(format!("Subnet `{name}` (`{own}`) lies outside `{cidr}`"), "Choose a block within the VPC's");
        }
        if subnets[..index].iter().any(|other| other.name == *name) {
            fields.problem(format!("Two subnets are named `{name}`"), "Give each its own name");
        }
        if let Some(other) = subnets[..index].iter().find(|other| overlap(other.cidr, *own)) {
            let message = format!("Subnets `{}` (`{}`) and `{name}` (`{own}`) overlap", other.name, other.cidr);
            fields.problem(message, "Give each a block of its own");
        }
    }
}

//! Turns a reply as boto3 parsed it back into what AWS sent.

use serde_json::Value;

/// The members whose name in EC2's XML is not just their own with a small first letter.
const EC2_NAMES: [(&str, &str); 19] = [
    ("Addresses", "addressesSet"),
    ("Associations", "associationSet"),
    ("DnsEntries", "dnsEntrySet"),
    ("Groups", "groupSet"),
    ("Ipv6Addresses", "ipv6AddressesSet"),
    ("NatGatewayAddresses", "natGatewayAddressSet"),
    ("NatGateways", "natGatewaySet"),
    ("NetworkInterfaceIds", "networkInterfaceIdSet"),
    ("NetworkInterfaces", "networkInterfaceSet"),
    ("PrivateIpAddresses", "privateIpAddressesSet"),
    ("PropagatingVgws", "propagatingVgwSet"),
    ("RouteTableIds", "routeTableIdSet"),
    ("RouteTables", "routeTableSet"),
    ("Routes", "routeSet"),
    ("SecurityGroups", "securityGroupInfo"),
    ("SubnetIds", "subnetIdSet"),
    ("Tags", "tagSet"),
    ("UserIdGroupPairs", "groups"),
    ("VpcEndpoints", "vpcEndpointSet"),
];

pub struct Recording {
    pub service: String,
    pub call: String,
    pub status: u16,
    pub data: Value,
}

impl Recording {
    /// The name is `service.Call_N.case`.
    pub fn load(name: &str) -> Self {
        let file = std::fs::read(super::folder().join(format!("placebo/{name}.json"))).unwrap();
        let mut file: Value = serde_json::from_slice(&file).unwrap();
        let mut data = file["data"].take();
        data.as_object_mut().unwrap().shift_remove("ResponseMetadata");
        let mut parts = name.split(['.', '_']).map(str::to_owned);
        let status = file["status_code"].as_u64().unwrap().try_into().unwrap();
        Self { service: parts.next().unwrap(), call: parts.next().unwrap(), status, data }
    }

    /// The status and the body.
    pub fn reply(&self) -> (u16, String) {
        let root = format!("{}Response", self.call);
        let body = match self.service.as_str() {
            "batch" => self.data.to_string(),
            "ec2" if self.status == 200 => element(&root, &self.data, true),
            "ec2" => format!("<Response>{}</Response>", element("Errors", &self.data, false)),
            _ => element(&root, &self.data, false),
        };
        (self.status, body)
    }
}

fn ec2_name(member: &str, parent: &Value) -> String {
    match EC2_NAMES.iter().find(|(known, _)| *known == member) {
        Some((_, name)) => (*name).to_owned(),
        None if member == "Description" && parent.get("IpPermissions").is_some() => "groupDescription".to_owned(),
        None => member[..1].to_lowercase() + &member[1..],
    }
}

fn element(name: &str, value: &Value, is_ec2: bool) -> String {
    let content = match value {
        Value::Object(_) if value["__class__"] == "datetime" => {
            let [year, month, day, hour, minute, second] =
                ["year", "month", "day", "hour", "minute", "second"].map(|part| value[part].as_u64().unwrap());
            format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.000Z")
        }
        Value::Object(members) => {
            let name = |member: &str| if is_ec2 { ec2_name(member, value) } else { member.to_owned() };
            members.iter().map(|(member, value)| element(&name(member), value, is_ec2)).collect()
        }
        // Route 53 names the items of `HostedZones` `HostedZone`, and likewise in its other lists.
        Value::Array(items) => {
            let item_name = if is_ec2 { "item" } else { name.trim_end_matches('s') };
            items.iter().map(|item| element(item_name, item, is_ec2)).collect()
        }
        Value::String(text) => text.replace('&', "&amp;").replace('<', "&lt;"),
        other => other.to_string(),
    };
    format!("<{name}>{content}</{name}>")
}

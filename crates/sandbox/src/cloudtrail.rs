//! CloudTrail's event history: the latest writes, each visible some minutes after it was made.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::account::{Account, Event};
use crate::conditions::delay;
use crate::http::{Answer, Rejection, only_fields};
use crate::world::uuid;

const LARGEST_PAGE: u64 = 50;
const HISTORY_SECONDS: i64 = 90 * 24 * 3600;
/// A caller without a role appears as this IAM user.
const USER: &str = "someone";

fn resource_type(service: &str, id: &str) -> Option<&'static str> {
    Some(match (service, id.split('-').next()?) {
        ("cloudformation", _) => "AWS::CloudFormation::Stack",
        ("ec2", "acl") => "AWS::EC2::NetworkAcl",
        ("ec2", "eigw") => "AWS::EC2::EgressOnlyInternetGateway",
        ("ec2", "eipalloc") => "AWS::EC2::EIP",
        ("ec2", "eni") => "AWS::EC2::NetworkInterface",
        ("ec2", "i") => "AWS::EC2::Instance",
        ("ec2", "igw") => "AWS::EC2::InternetGateway",
        ("ec2", "nat") => "AWS::EC2::NatGateway",
        ("ec2", "rtb") => "AWS::EC2::RouteTable",
        ("ec2", "sg") => "AWS::EC2::SecurityGroup",
        ("ec2", "subnet") => "AWS::EC2::Subnet",
        ("ec2", "vgw") => "AWS::EC2::VPNGateway",
        ("ec2", "vpc") => "AWS::EC2::VPC",
        ("ec2", "vpce") => "AWS::EC2::VPCEndpoint",
        _ => return None,
    })
}

impl Event {
    fn is_visible(&self, now: Timestamp) -> bool {
        let delivery = Duration::from_secs(fastrand::Rng::with_seed(self.number).u64(delay::TRAIL_DELIVERY));
        self.at.checked_add(delivery).is_ok_and(|visible| visible <= now)
            && now.as_second() - self.at.as_second() <= HISTORY_SECONDS
    }

    /// The user's name, and `userIdentity`.
    fn identity(&self, account: &str) -> (&str, Value) {
        let role = &self.role;
        if role.is_empty() {
            let arn = format!("arn:aws:iam::{account}:user/{USER}");
            return (USER, json!({ "type": "IAMUser", "arn": arn, "accountId": account, "userName": USER }));
        }
        let session = if self.session.is_empty() { role } else { &self.session };
        let issuer = json!({
            "type": "Role", "arn": format!("arn:aws:iam::{account}:role/{role}"), "accountId": account, "userName": role,
        });
        let identity = json!({
            "type": "AssumedRole",
            "arn": format!("arn:aws:sts::{account}:assumed-role/{role}/{session}"),
            "accountId": account,
            "sessionContext": { "sessionIssuer": issuer },
        });
        (session, identity)
    }

    fn shape(&self, account: &Account) -> Value {
        let (service, name) = self.action.split_once(':').unwrap_or_default();
        let (id, source) = (uuid(self.number), format!("{service}.amazonaws.com"));
        let (user, identity) = self.identity(&account.id);
        let mut record = json!({
            "eventVersion": "1.10",
            "userIdentity": identity,
            "eventTime": format!("{:.0}", self.at),
            "eventSource": source,
            "eventName": name,
            "awsRegion": account.region,
            "userAgent": if self.role.is_empty() { "aws-cli/2" } else { "aws-sdk-rust/1" },
            "eventID": id,
            "readOnly": false,
            "eventType": "AwsApiCall",
        });
        if let Some(code) = &self.error {
            record["errorCode"] = json!(if service == "ec2" { format!("Client.{code}") } else { code.clone() });
        }
        let resource = |id: &String| json!({ "ResourceType": resource_type(service, id), "ResourceName": id });
        json!({
            "EventId": id,
            "EventName": name,
            "ReadOnly": "false",
            "EventTime": self.at.as_second(),
            "EventSource": source,
            "Username": user,
            "Resources": self.resources.iter().map(resource).collect::<Value>(),
            "CloudTrailEvent": record.to_string(),
        })
    }
}

/// The name that the events must hold, if any.
fn wanted_resource(body: &Value) -> Answer<Option<&str>> {
    let invalid = |message| Rejection::new("InvalidLookupAttributesException", message);
    match body["LookupAttributes"].as_array().map(Vec::as_slice).unwrap_or_default() {
        [] => Ok(None),
        [one] if one["AttributeKey"] == "ResourceName" => {
            let name = one["AttributeValue"].as_str().filter(|name| !name.is_empty());
            name.map(Some).ok_or_else(|| invalid("The attribute needs a value."))
        }
        [one] => Err(Rejection::unsupported(format!("the lookup attribute {}", one["AttributeKey"]))),
        _ => Err(invalid("You can specify only one lookup attribute.")),
    }
}

pub fn lookup(account: &Account, body: &Value) -> Answer {
    only_fields(body, &["LookupAttributes", "StartTime", "EndTime", "MaxResults", "NextToken"])?;
    let wanted = wanted_resource(body)?;
    let size = body.get("MaxResults").map_or(Some(LARGEST_PAGE), Value::as_u64);
    let size = (size.filter(|size| (1..=LARGEST_PAGE).contains(size)))
        .ok_or_else(|| Rejection::new("InvalidMaxResultsException", "MaxResults must be from 1 to 50."))?;
    let newest = (body["NextToken"].as_str().map_or(Ok(u64::MAX), str::parse))
        .map_err(|_| Rejection::new("InvalidNextTokenException", "The token is not valid."))?;
    let period = body["StartTime"].as_f64().unwrap_or(f64::MIN).floor()..=body["EndTime"].as_f64().unwrap_or(f64::MAX);
    if period.is_empty() {
        return Err(Rejection::new("InvalidTimeRangeException", "The start time is after the end time."));
    }
    let mut events = (account.trail.0.iter().rev())
        .filter(|event| wanted.is_none_or(|wanted| event.resources.iter().any(|id| id == wanted)))
        .filter(|event| event.number <= newest && period.contains(&(event.at.as_second() as f64)))
        .filter(|event| event.is_visible(account.clock));
    let page: Value = events.by_ref().take(size as usize).map(|event| event.shape(account)).collect();
    Ok(json!({ "Events": page, "NextToken": events.next().map(|event| event.number.to_string()) }))
}

//! The DNS records that an update would delete, or leave pointing at something that is gone.

use stepback_route53::DnsName;

use super::{Hazard, StackUpdate};
use crate::changes::{ResourceAction, ResourceChange};
use crate::lists::ALIASES;

/// A DNS record's name, with one of its values or with its alias target.
pub struct RecordValue {
    pub name: DnsName,
    pub target: String,
}

impl ResourceChange {
    /// Whether the account's DNS records have to be searched to judge this change.
    pub(crate) fn may_break_records(&self) -> bool {
        self.deletes()
            && (self.resource_type == Self::ADDRESS || Self::LOAD_BALANCERS.contains(&self.resource_type.as_str()))
    }

    /// Whether a record with this value leads to the resource. A load balancer's DNS name is its name and a number.
    pub fn answers_to(&self, target: &str, region: &str) -> bool {
        let Some(id) = &self.physical_id else { return false };
        if self.resource_type == Self::ADDRESS {
            return id == target;
        }
        // The id is a name, or an ARN that ends in `app/NAME/ID`.
        let name = id.split('/').nth(2).or(id.rsplit('/').next()).unwrap_or_default().to_lowercase();
        let target = target.to_lowercase();
        let Some((host, domain)) = target.trim_start_matches("dualstack.").split_once('.') else { return false };
        let is_named = |host: &str| host == name || host.rsplit_once('-').is_some_and(|(start, _)| start == name);
        let labels: Vec<&str> = domain.split('.').collect();
        ["elb", region, "amazonaws"].iter().all(|label| labels.contains(label))
            && (is_named(host) || host.strip_prefix("internal-").is_some_and(is_named))
    }
}

impl StackUpdate<'_> {
    pub(super) fn lost_records(&self, records: &[RecordValue], region: &str) -> Vec<Hazard> {
        let aliases = self.parameters.entries(ALIASES);
        let is_named = |text: &String, name: &DnsName| DnsName::from_route53(text) == *name;
        let is_owned = |name: &DnsName| {
            self.changes.iter().any(|change| match change.resource_type.as_str() {
                _ if change.serves_aliases => {
                    aliases.iter().flat_map(|entry| &entry.alias).any(|own| is_named(own, name))
                }
                "AWS::Route53::RecordSet" => change.physical_id.iter().any(|own| is_named(own, name)),
                _ => false,
            })
        };
        let mut hazards = Vec::new();
        for RecordValue { name, target } in records.iter().filter(|record| !is_owned(&record.name)) {
            let causes =
                self.changes.iter().filter(|change| change.may_break_records() && change.answers_to(target, region));
            hazards.extend(causes.map(|cause| {
                let so = format!("and the record `{name}` would still point at `{target}`");
                self.loss(cause, name.loss_name(), so, "Point that record elsewhere first")
            }));
        }
        // Removing the resource that manages the aliases' records deletes all of them, even for workloads that stay.
        if let Some(cause) =
            self.changes.iter().find(|change| change.serves_aliases && change.action == ResourceAction::Remove)
        {
            for entry in aliases.difference(&self.edit.remove) {
                let name = DnsName::from_route53(entry.alias.as_deref().unwrap_or_default()).loss_name();
                let so = format!("and with it the record for {entry}");
                hazards.push(self.loss(cause, name, so, "Take that alias off first"));
            }
        }
        hazards
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_balancer_is_known_by_the_dns_name_that_aws_gives_it() {
        let arn = "arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/app/Shop-1A/50dc6c495c0c9188";
        let change = ResourceChange::new(
            "Balancer".into(),
            ResourceChange::LOAD_BALANCERS[0],
            ResourceAction::Remove,
            Some(arn),
        );
        let cases = [
            ("dualstack.shop-1a-1234567890.us-east-1.elb.amazonaws.com", true),
            ("internal-shop-1a-1234567890.us-east-1.elb.amazonaws.com", true),
            ("shop-1a-50dc6c495c0c9188.elb.us-east-1.amazonaws.com", true),
            ("shop-1a-blue-1234567890.us-east-1.elb.amazonaws.com", false),
            ("shop-1a-1234567890.eu-west-1.elb.amazonaws.com", false),
            ("shop-1a.example.com", false),
        ];
        for (target, expected) in cases {
            assert_eq!(change.answers_to(target, "us-east-1"), expected, "{target}");
        }
    }
}

//! Faults, as a command line writes them: `ec2:AllocateAddress:lose-reply@1`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use strum::VariantNames;

use crate::{batch, cloudformation, cloudwatch, dynamodb, ec2, iam, json_services, route53};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Trouble {
    Deny,
    Throttle,
    /// The call takes effect, and its reply never arrives.
    LoseReply,
    /// HTTP 500, without effect.
    Error,
    /// A create finds its quota full.
    Quota,
    /// The call succeeds, and then its gateway, job or stack's first resource fails,
    /// or its environment ends `INVALID` or stays `DELETING`.
    FailLater,
}

impl Trouble {
    pub fn can_strike(self, action: &str) -> bool {
        actions_open_to(self).iter().any(|known| known == action)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// May hold `*`.
    pub action: String,
    pub trouble: Trouble,
    /// Which of the matching calls it strikes, counted from 1.
    pub calls: RangeInclusive<u32>,
}

impl Fault {
    pub fn always(action: &str, trouble: Trouble) -> Self {
        Self { action: action.to_owned(), trouble, calls: 1..=u32::MAX }
    }

    pub fn once(action: &str, trouble: Trouble, call: u32) -> Self {
        Self { calls: call..=call, ..Self::always(action, trouble) }
    }
}

fn actions_open_to(trouble: Trouble) -> Vec<String> {
    let named =
        |service: &str, calls: &[&str]| calls.iter().map(|call| format!("{service}:{call}")).collect::<Vec<_>>();
    match trouble {
        Trouble::Quota => named(
            "ec2",
            &[
                "AllocateAddress",
                "CreateNatGateway",
                "CreateRouteTable",
                "CreateRoute",
                "CreateVpc",
                "CreateSubnet",
                "CreateInternetGateway",
            ],
        ),
        Trouble::FailLater => [
            named("ec2", &["CreateNatGateway"]),
            named("cloudformation", &["CreateStack", "UpdateStack", "ExecuteChangeSet"]),
            named(
                "batch",
                &["CreateComputeEnvironment", "UpdateComputeEnvironment", "DeleteComputeEnvironment", "SubmitJob"],
            ),
        ]
        .concat(),
        _ => [
            named("ec2", &ec2::CALLS.iter().map(|(name, ..)| *name).collect::<Vec<_>>()),
            named("batch", &batch::CALLS.iter().map(|(name, _)| *name).collect::<Vec<_>>()),
            named("cloudformation", &cloudformation::CALLS.iter().map(|(name, ..)| *name).collect::<Vec<_>>()),
            named("cloudwatch", cloudwatch::CALLS),
            named("s3", &["PutObject"]),
            named("route53", route53::CALLS),
            named("dynamodb", dynamodb::CALLS),
            json_services::ACTIONS.iter().map(ToString::to_string).collect(),
        ]
        .concat(),
    }
}

fn parse_calls(text: &str) -> Option<RangeInclusive<u32>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let calls = first.parse().ok()?..=if last.is_empty() { u32::MAX } else { last.parse().ok()? };
    (*calls.start() > 0 && !calls.is_empty()).then_some(calls)
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (rest, calls) = text.trim().split_once('@').unwrap_or((text.trim(), "1-"));
        let calls = parse_calls(calls).ok_or("after `@`, write which calls it strikes: `2`, `2-4` or `2-`")?;
        let (action, trouble) = rest.rsplit_once(':').unwrap_or((rest, ""));
        let trouble: Trouble = trouble.parse().map_err(|_| {
            format!("write `service:Call:trouble`, where the trouble is one of {}", Trouble::VARIANTS.join(", "))
        })?;
        let known = actions_open_to(trouble);
        if !known.iter().any(|known| iam::is_like(action, known)) {
            return Err(format!("`{trouble}` can strike only these calls: {}", known.join(", ")));
        }
        Ok(Self { action: action.to_owned(), trouble, calls })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.action, self.trouble)?;
        match (*self.calls.start(), *self.calls.end()) {
            (1, u32::MAX) => Ok(()),
            (first, u32::MAX) => write!(f, "@{first}-"),
            (first, last) if first == last => write!(f, "@{first}"),
            (first, last) => write!(f, "@{first}-{last}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_reads_back_as_it_was_written() {
        for text in
            ["ec2:CreateRoute:deny", "ec2:*:throttle@2", "route53:Change*:lose-reply@2-4", "dynamodb:PutItem:error@3-"]
        {
            assert_eq!(text.parse::<Fault>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_fault_that_could_never_fire_is_an_error() {
        for text in [
            "ec2:CreateRoot:deny",
            "ec2:CreateRoute",
            "ec2:DeleteRoute:quota",
            "ec2:CreateRoute:deny@0",
            "ec2:*:deny@3-2",
            "",
        ] {
            assert!(text.parse::<Fault>().is_err(), "{text}");
        }
    }
}

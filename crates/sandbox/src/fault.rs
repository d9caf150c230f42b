//! Faults, as a command line writes them: `ec2:AllocateAddress:lose-reply@1`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use strum::VariantNames;

use crate::{Sandbox, batch, cloudformation, cloudwatch, dynamodb, ec2, iam, json_services, route53};

/// The call by which Step Functions runs a function.
const INVOKE: &str = "lambda:Invoke";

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

impl Sandbox {
    /// The trouble for a run of a function. Only a fault that names this call strikes it, so that `lambda:*:deny`
    /// denies the reads of the account's own functions and leaves the installation working.
    pub fn trouble_for_invocation(&mut self) -> Option<Trouble> {
        strike(self.faults.iter_mut().filter(|(fault, _)| fault.action == INVOKE))
    }

    /// The trouble for an execution that a state machine starts by itself.
    pub fn trouble_for_start(&mut self) -> Option<Trouble> {
        strike(self.faults.iter_mut().filter(|(fault, _)| iam::is_like(&fault.action, "states:StartExecution")))
    }
}

/// Counts one call against each of these faults, and gives the trouble of the first that strikes it.
fn strike<'a>(matching: impl Iterator<Item = &'a mut (Fault, u32)>) -> Option<Trouble> {
    let mut trouble = None;
    for (fault, matched) in matching {
        *matched = matched.saturating_add(1);
        trouble = trouble.or(fault.calls.contains(matched).then_some(fault.trouble));
    }
    trouble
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
            vec![INVOKE.to_owned()],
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

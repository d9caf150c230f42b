//! Where an installation is, and the names that follow from that.

use std::fmt::Display;

pub const DEFAULT_PREFIX: &str = "stepback";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub partition: String,
    pub account: String,
    pub region: String,
    pub prefix: String,
}

impl Place {
    /// The place of the resource with this ARN.
    pub fn of_arn(arn: &str, prefix: &str) -> Self {
        let part = |index| arn.split(':').nth(index).unwrap_or_default().to_owned();
        Self { partition: part(1), region: part(3), account: part(4), prefix: prefix.to_owned() }
    }

    pub fn arn(&self, service: &str, resource: impl Display) -> String {
        format!("arn:{}:{service}:{}:{}:{resource}", self.partition, self.region, self.account)
    }

    /// The full name of a function, state machine or other part of the installation.
    pub fn name(&self, part: impl Display) -> String {
        format!("{}-{part}", self.prefix)
    }

    pub fn state_machine_arn(&self, machine: impl Display) -> String {
        self.arn("states", format!("stateMachine:{}", self.name(machine)))
    }

    pub fn execution_arn(&self, machine: impl Display, name: &str) -> String {
        self.arn("states", format!("execution:{}:{name}", self.name(machine)))
    }
}

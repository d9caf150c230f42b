//! The state machines. Each workflow is described in one file, every step beside its undo, and
//! `scripts/regenerate` writes the `.asl.json` files that are committed, deployed and run.

mod approval;
mod batch_delete;
mod batch_replace;
mod chain;
mod egress_disable;
mod egress_enable;
mod eip_attach;
mod eip_release;
mod environment;
mod frame;
mod janitor;
mod layout;
mod machine;
mod network_create;
mod network_delete;
mod recover;
mod retry;
mod rounds;
mod routing;
mod subnet_route;
mod task;
mod transaction;

use std::fmt;

pub use layout::readable_json;
use stepback_action::{Action, Function, Spec};
use stepback_model::request::Workflow;

/// Stands for the partition, such as `aws` or `aws-us-gov`.
pub const PARTITION_PLACEHOLDER: &str = "${Partition}";

/// Each function binary, by its name, with the functions in it.
pub const BINARIES: &[(&str, &[Function])] = &[
    ("stepback-lifecycle", stepback_lifecycle::FUNCTIONS),
    ("stepback-ec2", stepback_ec2::FUNCTIONS),
    ("stepback-route53", stepback_route53::FUNCTIONS),
    ("stepback-batch", stepback_batch::FUNCTIONS),
    ("stepback-janitor", stepback_janitor::FUNCTIONS),
    ("stepback-cloudformation", stepback_cloudformation::FUNCTIONS),
    ("stepback-cloudwatch", stepback_cloudwatch::FUNCTIONS),
    ("stepback-events", stepback_events::FUNCTIONS),
    ("stepback-sfn", stepback_sfn::FUNCTIONS),
];

/// The one function that no state machine calls: CloudFormation does.
pub const SERVICE_TOKEN: Spec = stepback_cloudformation::EnvironmentResource::SPEC;

pub fn functions() -> impl Iterator<Item = &'static Function> {
    BINARIES.iter().flat_map(|(_, functions)| *functions)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateMachine {
    Workflow(Workflow),
    Recover,
    /// Serves the custom resource.
    Resource,
}

impl StateMachine {
    pub fn all() -> impl Iterator<Item = Self> {
        Workflow::ALL.iter().copied().map(Self::Workflow).chain([Self::Recover, Self::Resource])
    }

    pub fn file_name(self) -> String {
        format!("{self}.asl.json")
    }

    /// The committed definition.
    pub fn definition(self) -> &'static str {
        match self {
            Self::Workflow(Workflow::EipAttach) => include_str!("../eip-attach.asl.json"),
            Self::Workflow(Workflow::EipRelease) => include_str!("../eip-release.asl.json"),
            Self::Workflow(Workflow::EgressEnable) => include_str!("../egress-enable.asl.json"),
            Self::Workflow(Workflow::EgressDisable) => include_str!("../egress-disable.asl.json"),
            Self::Workflow(Workflow::BatchReplace) => include_str!("../batch-replace.asl.json"),
            Self::Workflow(Workflow::BatchDelete) => include_str!("../batch-delete.asl.json"),
            Self::Workflow(Workflow::NetworkCreate) => include_str!("../network-create.asl.json"),
            Self::Workflow(Workflow::NetworkDelete) => include_str!("../network-delete.asl.json"),
            Self::Workflow(Workflow::SubnetRoute) => include_str!("../subnet-route.asl.json"),
            Self::Workflow(Workflow::Janitor) => include_str!("../janitor.asl.json"),
            Self::Workflow(Workflow::EnvJoin) => include_str!("../env-join.asl.json"),
            Self::Workflow(Workflow::EnvLeave) => include_str!("../env-leave.asl.json"),
            Self::Workflow(Workflow::Transaction) => include_str!("../transaction.asl.json"),
            Self::Resource => include_str!("../env-resource.asl.json"),
            Self::Recover => include_str!("../recover.asl.json"),
        }
    }

    /// The definition as the description gives it now.
    pub fn generate(self) -> String {
        readable_json(&match self {
            Self::Recover => recover::definition(),
            Self::Resource => environment::resource(),
            Self::Workflow(workflow) => match description(workflow) {
                Some(machine) => frame::definition(workflow, &machine),
                None if workflow == Workflow::Janitor => janitor::definition(),
                None => transaction::definition(),
            },
        })
    }

    /// The state machines whose executions it starts.
    pub fn children(self) -> Vec<Self> {
        let workflows: &[Workflow] = match self {
            Self::Workflow(Workflow::Janitor) => {
                &[Workflow::EipRelease, Workflow::NetworkDelete, Workflow::BatchDelete]
            }
            Self::Workflow(Workflow::Transaction) => {
                return Workflow::ALL
                    .iter()
                    .copied()
                    .filter(|step| description(*step).is_some())
                    .map(Self::Workflow)
                    .collect();
            }
            Self::Workflow(_) => &[],
            Self::Resource => &[Workflow::EnvJoin, Workflow::EnvLeave],
            Self::Recover => return Self::recovered().collect(),
        };
        workflows.iter().copied().map(Self::Workflow).collect()
    }

    /// Those whose work `recover` hands to a new execution.
    pub fn recovered() -> impl Iterator<Item = Self> {
        Self::all().filter(|machine| *machine != Self::Recover)
    }

    /// The workflow that it is installed with. Recovery always is.
    pub fn enabled_by(self) -> Option<Workflow> {
        match self {
            Self::Workflow(workflow) => Some(workflow),
            Self::Resource => Some(Workflow::EnvJoin),
            Self::Recover => None,
        }
    }

    /// The functions that it calls.
    pub fn functions(self) -> Vec<&'static Function> {
        let definition = self.generate();
        functions().filter(|function| definition.contains(&format!("${{{}}}", function.spec.placeholder()))).collect()
    }
}

impl fmt::Display for StateMachine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workflow(workflow) => workflow.fmt(f),
            Self::Recover => f.pad("recover"),
            Self::Resource => f.pad(stepback_model::place::RESOURCE_MACHINE),
        }
    }
}

/// Absent for a workflow that only starts others.
fn description(workflow: Workflow) -> Option<machine::Machine> {
    Some(match workflow {
        Workflow::EipAttach => eip_attach::machine(),
        Workflow::EipRelease => eip_release::machine(),
        Workflow::EgressEnable => egress_enable::machine(),
        Workflow::BatchReplace => batch_replace::machine(),
        Workflow::BatchDelete => batch_delete::machine(),
        Workflow::EgressDisable => egress_disable::machine(),
        Workflow::NetworkCreate => network_create::machine(),
        Workflow::NetworkDelete => network_delete::machine(),
        Workflow::SubnetRoute => subnet_route::machine(),
        Workflow::EnvJoin => environment::join(),
        Workflow::EnvLeave => environment::leave(),
        Workflow::Janitor | Workflow::Transaction => return None,
    })
}

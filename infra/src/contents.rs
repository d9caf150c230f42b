//! What an installation holds. Every template and policy is derived from this.

use stepback_action::Spec;
use stepback_model::request;
use stepback_statemachines::{BINARIES, SERVICE_TOKEN, StateMachine};

/// The workflows, state machines and functions that can be installed.
pub struct Contents {
    /// Each has a parameter that enables it.
    pub workflows: Vec<Workflow>,
    /// One for each workflow, and those that serve the installation.
    pub machines: Vec<Machine>,
    /// The functions that state machines call.
    pub functions: Vec<Function>,
    /// The one function that CloudFormation calls, for the custom resource.
    pub service_token: Function,
}

/// A workflow, as far as installing it goes.
pub struct Workflow {
    /// Such as `eip-attach`.
    pub name: String,
    /// Such as `addresses`. The functions that only one family calls are in a stack of their own.
    pub family: &'static str,
}

/// A state machine.
pub struct Machine {
    /// Its name, after the installation's prefix.
    pub name: String,
    /// The workflow that it is installed with. Without one, it is always installed.
    pub enabled_by: Option<String>,
    /// The names of the functions that it calls.
    pub calls: Vec<&'static str>,
    /// The names of the state machines that it starts.
    pub starts: Vec<String>,
    /// Its definition, with placeholders.
    pub definition: String,
}

/// A Lambda function.
#[derive(Clone, Copy)]
pub struct Function {
    /// Its name, time-out and permissions.
    pub spec: Spec,
    /// The name of the binary that holds its code.
    pub binary: &'static str,
}

impl Contents {
    /// stepback's own workflows.
    pub fn stock() -> Self {
        let workflow = |one: &request::Workflow| Workflow { name: one.to_string(), family: family_of(*one) };
        let machine = |machine: StateMachine| Machine {
            name: machine.to_string(),
            enabled_by: machine.enabled_by().map(|workflow| workflow.to_string()),
            calls: machine.functions().iter().map(|function| function.spec.name).collect(),
            starts: machine.children().iter().map(ToString::to_string).collect(),
            definition: machine.generate(),
        };
        let functions =
            BINARIES.iter().flat_map(|(binary, all)| all.iter().map(|one| Function { spec: one.spec, binary }));
        Self {
            workflows: request::Workflow::ALL.iter().map(workflow).collect(),
            machines: StateMachine::all().map(machine).collect(),
            functions: functions.filter(|function| function.spec.name != SERVICE_TOKEN.name).collect(),
            service_token: Function { spec: SERVICE_TOKEN, binary: "stepback-cloudformation" },
        }
    }

    /// Every function, with the service token's.
    pub fn all_functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().chain([&self.service_token])
    }

    /// The name of every state machine.
    pub fn machine_names(&self) -> Vec<String> {
        self.machines.iter().map(|machine| machine.name.clone()).collect()
    }
}

fn family_of(workflow: request::Workflow) -> &'static str {
    use request::Workflow::*;
    match workflow {
        EipAttach | EipRelease => "addresses",
        EgressEnable | EgressDisable | NetworkCreate | NetworkDelete | SubnetRoute => "networks",
        BatchReplace | BatchDelete => "batch",
        EnvJoin | EnvLeave => "environments",
        Janitor => "janitor",
        Transaction => "transactions",
    }
}

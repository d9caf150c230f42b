//! The state machines. Each workflow is described in one file, every step beside its undo, and
//! `scripts/regenerate` writes the `.asl.json` files that are committed, deployed and run.

mod chain;
mod egress_disable;
mod egress_enable;
mod eip_attach;
mod eip_release;
mod frame;
mod layout;
mod machine;
mod retry;
mod task;

pub use layout::readable_json;
use stepback_action::Function;
use stepback_model::request::Workflow;

/// Stands for the installation's prefix in the committed definitions.
pub const PREFIX_PLACEHOLDER: &str = "${Prefix}";

/// Each function binary, by its name, with the functions in it.
pub const BINARIES: &[(&str, &[Function])] = &[
    ("stepback-lifecycle", stepback_lifecycle::FUNCTIONS),
    ("stepback-ec2", stepback_ec2::FUNCTIONS),
    ("stepback-route53", stepback_route53::FUNCTIONS),
    ("stepback-events", stepback_events::FUNCTIONS),
];

pub fn function(name: &str) -> Option<&'static Function> {
    BINARIES.iter().flat_map(|(_, functions)| *functions).find(|function| function.spec.name == name)
}

/// The committed definition.
pub fn definition(workflow: Workflow) -> &'static str {
    match workflow {
        Workflow::EipAttach => include_str!("../eip-attach.asl.json"),
        Workflow::EipRelease => include_str!("../eip-release.asl.json"),
        Workflow::EgressEnable => include_str!("../egress-enable.asl.json"),
        Workflow::EgressDisable => include_str!("../egress-disable.asl.json"),
    }
}

/// The definition as the description gives it now.
pub fn generate(workflow: Workflow) -> String {
    let machine = match workflow {
        Workflow::EipAttach => eip_attach::machine(),
        Workflow::EipRelease => eip_release::machine(),
        Workflow::EgressEnable => egress_enable::machine(),
        Workflow::EgressDisable => egress_disable::machine(),
    };
    readable_json(&frame::definition(workflow, &machine))
}

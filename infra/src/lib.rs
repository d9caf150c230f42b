//! What an installation consists of: the CloudFormation template, made from the lists of functions
//! and state machines, and the IAM policies in it.

mod cfn;
mod functions;
mod machines;
mod parameters;
mod people;
mod policy;
mod triggers;

pub use parameters::{parse_prefix, switch_of};
pub use people::Audience;
pub use policy::{deployed_policy, function_policy};
use serde_json::json;
use stepback_statemachines::{StateMachine, readable_json};

use crate::cfn::{Template, reference};

/// The committed template.
pub const TEMPLATE: &str = include_str!("../stepback.template.json");
pub const TEMPLATE_KEY: &str = "stepback.template.json";
/// After the prefix, the name under which the custom resource's service token is exported.
pub const SERVICE_TOKEN_EXPORT: &str = "EnvironmentServiceToken";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Where a definition is, below the artifacts' folder or prefix.
pub fn definition_key(machine: StateMachine) -> String {
    format!("statemachines/{}", machine.file_name())
}

/// Where a binary's zip is, below the artifacts' folder or prefix.
pub fn zip_key(architecture: &str, binary: &str) -> String {
    format!("functions/{architecture}/{binary}.zip")
}

pub struct GeneratedFile {
    /// From the workspace's root.
    pub path: String,
    pub committed: &'static str,
    pub fresh: String,
}

pub fn generated_files() -> Vec<GeneratedFile> {
    let definitions = StateMachine::all().map(|machine| GeneratedFile {
        path: definition_key(machine),
        committed: machine.definition(),
        fresh: machine.generate(),
    });
    let template = GeneratedFile { path: format!("infra/{TEMPLATE_KEY}"), committed: TEMPLATE, fresh: generate() };
    let direct = GeneratedFile {
        path: "infra/direct-policy.json".into(),
        committed: include_str!("../direct-policy.json"),
        fresh: format!("{:#}\n", people::direct_policy()),
    };
    definitions.chain([template, direct]).collect()
}

fn generate() -> String {
    let mut template = Template::default();
    template.output("Version", "The version of stepback", json!(VERSION));
    parameters::add(&mut template);
    functions::add(&mut template);
    machines::add(&mut template);
    triggers::add(&mut template);
    people::add(&mut template);
    template.output("StuckTopic", "Hears of stuck changes and failed recoveries", reference("StuckTopic"));
    readable_json(&template.into_json())
}

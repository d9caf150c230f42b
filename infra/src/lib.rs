//! Generates an installation's CloudFormation templates, with their IAM policies, from its [`Contents`].
//!
//! The base stack holds the state machines, their triggers, the topics, the log groups and the policies for people.
//! The functions and their roles are in nested stacks, called parts: one for each family of workflows, and one for
//! the functions that families share.

mod cfn;
mod contents;
mod functions;
pub mod keys;
mod logs;
mod machines;
mod parameters;
mod parts;
mod people;
mod policy;
mod templates;
mod triggers;

use std::collections::BTreeMap;

pub use contents::{Contents, Function, Machine, Workflow, is_service_token};
pub use parameters::{SWITCH_PREFIX, parameter_names, parse_prefix, switch_of};
pub use policy::deployed_policy;
use stepback_asl::readable_json;

/// After the prefix, the name under which the custom resource's service token is exported.
pub const SERVICE_TOKEN_EXPORT: &str = "EnvironmentServiceToken";
/// The version that the templates install.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The text of every template and definition that an installation is made from, by its [key](keys).
pub fn artifacts(contents: &Contents) -> BTreeMap<String, String> {
    definitions(contents).chain(templates(contents)).collect()
}

/// The text of every generated file that is committed, by its path from the workspace's root.
pub fn generated_files(contents: &Contents) -> BTreeMap<String, String> {
    let direct = ("direct-policy.json".to_owned(), format!("{:#}\n", people::direct_policy(contents)));
    let in_infra = templates(contents).chain([direct]).map(|(key, text)| (format!("infra/{key}"), text));
    definitions(contents).chain(in_infra).collect()
}

fn definitions(contents: &Contents) -> impl Iterator<Item = (String, String)> {
    contents.machines.iter().map(|machine| (keys::definition(&machine.name), machine.definition.clone()))
}

fn templates(contents: &Contents) -> impl Iterator<Item = (String, String)> {
    templates::all(contents).into_iter().map(|(key, template)| (key, readable_json(&template)))
}

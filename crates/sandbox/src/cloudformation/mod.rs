//! CloudFormation: stacks that take their time, fail and roll back, change sets, and custom resources.

mod access;
mod adopt;
mod blueprint;
mod change_sets;
mod clean_up;
mod converge;
pub mod custom;
mod describe;
mod exports;
mod functions;
mod in_ec2;
mod kinds;
mod nested;
mod ownership;
mod parameter_store;
mod preview;
mod run;
mod settings;
mod stacks;
mod tasks;

use crate::resources::stacks::Stack;
use crate::resources::stacks::operation::Operation;
pub use access::{accesses, named};
pub use adopt::ExistingStack;
pub use run::{apply_due_changes, next_due};
use serde_json::json;

use crate::Trouble;
use crate::http::{Answer, Rejection};
use crate::params::Params;
use crate::world::World;

/// One call in progress.
pub struct Call<'a> {
    world: &'a mut World,
    params: &'a Params,
    fails_later: bool,
}

type Handler = fn(&mut Call<'_>) -> Answer;

const SETTINGS: &str = "StackName TemplateBody TemplateURL Parameters Capabilities RoleARN Tags";

/// Each call, with its handler and the parameters that it takes.
#[rustfmt::skip]
pub const CALLS: &[(&str, Handler, &[&str])] = &[
    ("CreateStack", stacks::create, &[SETTINGS, "ClientRequestToken"]),
    ("UpdateStack", stacks::update, &[SETTINGS, "ClientRequestToken UsePreviousTemplate"]),
    ("DeleteStack", stacks::delete, &["StackName ClientRequestToken RoleARN"]),
    ("CreateChangeSet", change_sets::create, &[SETTINGS, "ChangeSetName ChangeSetType ClientToken Description IncludeNestedStacks UsePreviousTemplate"]),
    ("ExecuteChangeSet", change_sets::execute, &["StackName ChangeSetName ClientRequestToken"]),
    ("DeleteChangeSet", change_sets::delete, &["StackName ChangeSetName"]),
    ("DescribeChangeSet", change_sets::describe, &["StackName ChangeSetName NextToken"]),
    ("DescribeStacks", describe::stacks, &["StackName NextToken"]),
    ("DescribeStackEvents", describe::events, &["StackName NextToken"]),
    ("ListStackResources", describe::resources, &["StackName NextToken"]),
    ("DescribeStackResources", ownership::describe, &["StackName LogicalResourceId PhysicalResourceId"]),
    ("ListExports", exports::list, &["NextToken"]),
    ("ListImports", exports::list_importers, &["ExportName NextToken"]),
    ("GetTemplate", describe::template, &["StackName TemplateStage"]),
    ("GetTemplateSummary", describe::template_summary, &["StackName TemplateBody TemplateURL"]),
];

pub fn perform(world: &mut World, name: &str, params: &Params, trouble: Option<Trouble>) -> Answer {
    let call = CALLS.iter().find(|(known, ..)| *known == name);
    let (_, handler, known) = call.ok_or_else(|| Rejection::unsupported(format!("cloudformation:{name}")))?;
    params.only(known)?;
    let result = handler(&mut Call { world, params, fails_later: trouble == Some(Trouble::FailLater) })?;
    Ok(json!({ format!("{name}Result"): result }))
}

fn invalid(message: impl Into<String>) -> Rejection {
    Rejection::new("ValidationError", message)
}

/// Up to 128 letters, digits and hyphens, the first of which passes `starts`.
fn check_word(parameter: &str, word: &str, starts: fn(&u8) -> bool) -> Answer<()> {
    let is_plain = word.len() <= 128 && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let refusal = || invalid(format!("Value '{word}' at '{parameter}' failed to satisfy constraint"));
    (is_plain && word.as_bytes().first().is_some_and(starts)).then_some(()).ok_or_else(refusal)
}

impl<'a> Call<'a> {
    fn required(&self, parameter: &str) -> Answer<&'a str> {
        self.params.get(parameter).ok_or_else(|| invalid(format!("{parameter} must be specified")))
    }

    fn new_name(&self, parameter: &str) -> Answer<&'a str> {
        let name = self.required(parameter)?;
        check_word(parameter, name, u8::is_ascii_alphabetic).map(|()| name)
    }

    fn stack(&self) -> Answer<(&String, &Stack)> {
        let name = self.required("StackName")?;
        self.world.resources().stack(name).ok_or_else(|| invalid(format!("Stack with id {name} does not exist")))
    }

    /// The operation that this call starts on a stack.
    fn operation(&self, stack_id: &str) -> Answer<Operation> {
        let token = self.params.get("ClientRequestToken");
        if let Some(token) = token {
            check_word("ClientRequestToken", token, u8::is_ascii_alphanumeric)?;
            let mut events = self.world.account.stack_events.get(stack_id).into_iter().flatten();
            if events.any(|event| event.token.as_deref() == Some(token)) {
                let message = format!("A client request token {token} already exists.");
                return Err(Rejection::new("TokenAlreadyExistsException", message));
            }
        }
        Ok(Operation { token: token.map(str::to_owned), is_doomed: self.fails_later, ..Operation::default() })
    }
}

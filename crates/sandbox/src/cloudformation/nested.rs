//! How a stack drives the stacks that are nested in it.

use std::collections::BTreeMap;
use std::iter;

use serde_json::{Value, json};

use super::blueprint::Blueprint;
use super::run::{self, Run};
use super::{kinds, parameter_store, settings};
use crate::Account;
use crate::resources::Resources;
use crate::resources::stacks::StackStatus::{self, *};
use crate::resources::stacks::operation::{Operation, Verb};
use crate::resources::stacks::template::text;
use crate::resources::stacks::{DEEPEST, Settings, Stack, StackResource};

pub const TOO_DEEP: &str = "The sandbox does not simulate stacks that are nested more than five deep.";

/// What a parent asks of a nested stack.
pub fn settings(account: &Account, parent: &Settings, resource: &StackResource) -> Result<Settings, String> {
    let template = settings::template_at(account, &text(&resource.properties["TemplateURL"])?)?;
    let given = resource.properties["Parameters"].as_object().into_iter().flatten();
    let given = given.map(|(name, value)| Ok((name.clone(), text(value)?))).collect::<Result<_, String>>()?;
    template.check_capabilities(&parent.capabilities)?;
    let parameters = template.parameters(given)?;
    let resolved = parameter_store::resolve_parameters(account, &template, &parameters)?;
    Ok(Settings { template, parameters, resolved, ..parent.clone() })
}

/// The ids of a stack's parent, its parent's parent, and so on.
pub fn ancestors<'a>(all: &'a Resources, id: &str) -> impl Iterator<Item = &'a String> + use<'a> {
    let parent = move |id: &str| all.stacks.get(id)?.parent.as_ref();
    iter::successors(parent(id), move |id| parent(id)).take(DEEPEST)
}

/// A nested stack's outputs, as `Fn::GetAtt` in its parent names them.
pub fn attributes(stack: &Stack) -> BTreeMap<String, Value> {
    stack.outputs.iter().map(|(key, output)| (format!("Outputs.{key}"), json!(output.value))).collect()
}

/// The nested stack's attributes or its failure, once it has done what a parent in this status has asked.
pub fn outcome(
    all: &Resources,
    id: &str,
    verb: Verb,
    parent: StackStatus,
) -> Option<Result<BTreeMap<String, Value>, String>> {
    let Some(stack) = all.stacks.get(id) else { return Some(Err(format!("Stack with id {id} does not exist"))) };
    let (working, done) = match (verb, parent) {
        (Verb::Create, _) => (CreateInProgress, CreateComplete),
        (Verb::Update, UpdateRollbackInProgress) => (UpdateRollbackInProgress, UpdateRollbackCompleteCleanupInProgress),
        (Verb::Update, _) => (UpdateInProgress, UpdateCompleteCleanupInProgress),
        (Verb::Delete, _) => (DeleteInProgress, DeleteComplete),
    };
    let (status, reason) = (stack.status, stack.reason.as_deref().unwrap_or_default());
    (status != working).then(|| match verb {
        _ if status == done => Ok(attributes(stack)),
        Verb::Create => Err(format!("Embedded stack {id} was not successfully created: {reason}")),
        Verb::Update => Err(format!(
            "Embedded stack {id} was not successfully updated. Currently in {status} with reason: {reason}"
        )),
        Verb::Delete => Err(format!("Embedded stack {id} was not successfully deleted: {reason}")),
    })
}

impl Run<'_> {
    /// Starts creating a nested stack, and returns its id.
    pub fn create_nested(&mut self, name: &str, resource: &StackResource) -> Result<String, String> {
        if ancestors(self.world.resources(), self.id).count() >= DEEPEST {
            return Err(TOO_DEEP.into());
        }
        let settings = settings(&self.world.account, &self.stack.settings, resource)?;
        let name = kinds::generated_name(self.world, &self.stack.name, name);
        let id = run::new_stack_id(self.world, &name);
        Blueprint::new(&self.world.account, &id, &settings)?;
        let operation = Operation { token: self.operation.token.clone(), ..Operation::default() };
        run::create(self.world, &id, Some(self.id.to_owned()), settings, operation);
        Ok(id)
    }

    /// An update reaches every nested stack, and a rollback those that the update reached. False if it is left alone.
    pub fn update_nested(&mut self, resource: &StackResource) -> Result<bool, String> {
        let (id, account) = (&resource.physical_id, &self.world.account);
        let nested = account.resources.stacks.get(id).ok_or_else(|| format!("Stack with id {id} does not exist"))?;
        if self.stack.status == UpdateRollbackInProgress {
            let is_held = nested.operation.as_ref().is_some_and(|operation| operation.is_held);
            let was_reached = is_held || nested.status == UpdateRollbackFailed;
            if is_held && nested.status != UpdateRollbackInProgress {
                Run::on(self.world, id, |nested| nested.fail("Initiated by parent stack".into()));
            }
            return Ok(was_reached);
        }
        let settings = settings(account, &self.stack.settings, resource)?;
        settings::check_update(account, id, nested, &settings)?;
        let operation = Operation { token: self.operation.token.clone(), is_held: true, ..Operation::default() };
        Run::on(self.world, id, |nested| nested.update(settings, operation));
        Ok(true)
    }

    /// Lets nested stacks clean up, and says whether any still does.
    pub fn release_nested(&mut self) -> bool {
        let is_cleaning =
            |id: &&String| self.world.resources().stacks.get(*id).is_some_and(|own| own.status.is_cleanup());
        let nested = self.stack.resources.values().filter(|resource| resource.is_stack());
        let cleaning: Vec<&String> = nested.map(|resource| &resource.physical_id).filter(is_cleaning).collect();
        for id in &cleaning {
            Run::on(self.world, id, |nested| nested.operation.is_held = false);
            run::wake(self.world, id);
        }
        !cleaning.is_empty()
    }
}

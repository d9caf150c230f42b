//! Creates and updates resources, in order, until they match the stack's settings.

use std::collections::BTreeSet;

use serde_json::Value;

use super::blueprint::{Blueprint, Part, Scope};
use super::run::Run;
use super::{exports, in_ec2, kinds};
use crate::conditions::delay;
use crate::resources::stacks::StackResource;
use crate::resources::stacks::StackStatus::*;
use crate::resources::stacks::operation::{Verb, Wait};

const DOOM: &str =
    "Resource handler returned message: \"An internal error has occurred.\" (HandlerErrorCode: InternalFailure)";

static NONE_CHANGING: BTreeSet<String> = BTreeSet::new();

impl Run<'_> {
    fn scope<'a>(&'a self, blueprint: &'a Blueprint) -> Scope<'a> {
        Scope { account: &self.world.account, blueprint, resources: &self.stack.resources, changing: &NONE_CHANGING }
    }

    pub fn converge(&mut self) {
        let blueprint = match Blueprint::new(&self.world.account, self.id, &self.stack.settings) {
            Ok(blueprint) => blueprint,
            Err(reason) => return self.fail(reason),
        };
        loop {
            self.collect();
            if !self.operation.failures.is_empty() {
                self.cancel_tasks();
                return self.fail(self.failures().unwrap_or_default());
            }
            let (settled, tasks) = (&self.operation.settled, &self.operation.tasks);
            let is_untouched = |part: &&Part| !settled.contains(&part.name) && !tasks.contains_key(&part.name);
            let ready: Vec<&Part> =
                blueprint.parts.iter().filter(is_untouched).filter(|part| part.needs.is_subset(settled)).collect();
            if ready.is_empty() {
                break;
            }
            ready.into_iter().for_each(|part| self.bring_in_line(&blueprint, part));
        }
        if self.operation.tasks.is_empty()
            && let Err(reason) = self.complete(&blueprint)
        {
            self.fail(reason);
        }
    }

    fn complete(&mut self, blueprint: &Blueprint) -> Result<(), String> {
        if self.stack.status != UpdateRollbackInProgress {
            let outputs = blueprint.outputs(&self.scope(blueprint))?;
            exports::check(&self.world.account, self.id, &self.stack.outputs, &outputs)?;
            self.stack.outputs = outputs;
        }
        self.stack.leftovers.extend(self.stack.resources.extract_if(.., |name, _| !blueprint.has(name)));
        let next = match self.stack.status {
            CreateInProgress => CreateComplete,
            UpdateInProgress => UpdateCompleteCleanupInProgress,
            _ => UpdateRollbackCompleteCleanupInProgress,
        };
        self.enter(next, None);
        Ok(())
    }

    fn bring_in_line(&mut self, blueprint: &Blueprint, part: &Part) {
        let (name, declared) = (&part.name, blueprint.declared(part));
        let resolved = self.scope(blueprint).resolve(&declared.properties);
        let wanted = resolved.map(|properties| {
            let has_stand_in = declared.is_custom() && self.lacks_provider(&properties);
            StackResource { properties, has_stand_in, ..declared.clone() }
        });
        let Some(old) = self.stack.resources.get(name).cloned() else {
            self.stack.resources.insert(name.clone(), declared);
            let wait = wanted.and_then(|new| self.escape_doom().and_then(|()| self.make(name, new)));
            return self.begin(name, Verb::Create, wait);
        };
        match wanted.and_then(|new| self.alter(name, &old, new)).transpose() {
            Some(wait) => self.begin(name, Verb::Update, wait),
            None => self.settle(name.clone(), Verb::Update),
        }
    }

    /// A function that the stack itself makes is only a name here, so it can never answer.
    fn lacks_provider(&self, properties: &Value) -> bool {
        let function = properties["ServiceToken"].as_str().and_then(|token| token.split(":function:").nth(1));
        let is_provider =
            |own: &StackResource| own.r#type == "AWS::Lambda::Function" && function == Some(&own.physical_id);
        self.stack.settings.is_copy || self.stack.resources.values().any(is_provider)
    }

    fn escape_doom(&mut self) -> Result<(), String> {
        if std::mem::take(&mut self.operation.is_doomed) { Err(DOOM.into()) } else { Ok(()) }
    }

    /// Starts a new physical resource. If that cannot be done, the stack's record stays as it is.
    fn make(&mut self, name: &str, mut new: StackResource) -> Result<Wait, String> {
        let wait = if new.is_custom() {
            // A provider that never answers gets its Delete under this id.
            new.physical_id = kinds::generated_name(self.world, &self.stack.name, name);
            self.ask(name, Verb::Create, &new, None)?
        } else if new.is_stack() {
            new.physical_id = self.create_nested(name, &new)?;
            Wait::NestedStack(new.physical_id.clone())
        } else if in_ec2::is_real(self.world, &new) {
            in_ec2::create(self.world, &mut new)?;
            in_ec2::tag(self.world.resources_mut(), (self.id, &self.stack.settings.tags), name, &new);
            let gateway = self.world.resources().nat_gateways.get(&new.physical_id).and_then(|gateway| gateway.until);
            Wait::Until(gateway.unwrap_or_else(|| self.world.later(kinds::duration(&new))))
        } else {
            new.physical_id = kinds::physical_id(self.world, &self.stack.name, name, &new);
            if self.stack.resources.get(name).is_some_and(|old| old.physical_id == new.physical_id) {
                return Err(format!(
                    "CloudFormation cannot update a stack when a custom-named resource requires replacing. Rename {} \
                     and update the stack again.",
                    new.physical_id
                ));
            }
            Wait::Until(self.world.later(kinds::duration(&new)))
        };
        self.stack.resources.insert(name.to_owned(), new);
        Ok(wait)
    }

    /// Starts whatever turns `old` into `new`, if anything has to.
    fn alter(&mut self, name: &str, old: &StackResource, new: StackResource) -> Result<Option<Wait>, String> {
        let changed = kinds::changed_properties(old, &new);
        let (is_changed, is_replaced) = (!changed.is_empty(), changed.iter().any(|own| kinds::is_fixed(old, own)));
        if is_changed {
            self.escape_doom()?;
        }
        if is_replaced {
            let replaced = old.replaced_by(&new);
            let wait = self.make(name, new)?;
            self.stack.leftovers.push((name.to_owned(), replaced));
            return Ok(Some(wait));
        }
        let StackResource { physical_id, attributes, status, reason, updated_at, .. } = old.clone();
        let new = StackResource { physical_id, attributes, status, reason, updated_at, ..new };
        let wait = if new.is_stack() && self.update_nested(&new)? {
            Some(Wait::NestedStack(new.physical_id.clone()))
        } else if is_changed && new.is_custom() {
            Some(self.ask(name, Verb::Update, &new, Some(old))?)
        } else if is_changed || kinds::differ_in_attributes(old, &new) || old.status.ends_with("FAILED") {
            if in_ec2::is_real(self.world, &new) {
                in_ec2::update(self.world, &new)?;
                in_ec2::tag(self.world.resources_mut(), (self.id, &self.stack.settings.tags), name, &new);
            }
            Some(Wait::Until(self.world.later(delay::STACK_RESOURCE)))
        } else {
            None
        };
        self.stack.resources.insert(name.to_owned(), new);
        Ok(wait)
    }
}

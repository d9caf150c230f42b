//! The work on one resource: its events, and how it ends.

use std::collections::BTreeMap;
use std::mem;

use serde_json::Value;

use super::run::Run;
use super::{custom, in_ec2, nested};
use crate::conditions::delay;
use crate::resources::stacks::operation::{Task, Verb, Wait};
use crate::resources::stacks::{StackResource, StackStatus};

/// How long anybody else has to answer for a provider that cannot run here.
const STAND_IN_SECONDS: u64 = 60;

impl Run<'_> {
    fn subject(&mut self, name: &str, verb: Verb) -> Option<&mut StackResource> {
        match verb {
            Verb::Delete => self.stack.leftovers.iter_mut().find(|(own, _)| own == name).map(|(_, resource)| resource),
            _ => self.stack.resources.get_mut(name),
        }
    }

    /// Sets a resource's status, such as `CREATE` and `FAILED`, and emits the event.
    pub fn report(&mut self, name: &str, verb: Verb, state: &str, reason: Option<String>) {
        let (status, now) = (format!("{verb}_{state}"), self.world.now());
        let Some(resource) = self.subject(name, verb) else { return };
        (resource.status, resource.reason, resource.updated_at) = (status.clone(), reason.clone(), now);
        let (kind, id) = (resource.r#type.clone(), resource.physical_id.clone());
        self.emit(name, (&kind, &id), &status, reason.as_ref());
    }

    pub fn begin(&mut self, name: &str, verb: Verb, wait: Result<Wait, String>) {
        let wait = wait.unwrap_or_else(|reason| Wait::Failure { at: self.world.later(delay::STACK_STATUS), reason });
        self.report(name, verb, "IN_PROGRESS", None);
        self.operation.tasks.insert(name.to_owned(), Task { verb, wait });
    }

    /// Sends a request to a custom resource's provider.
    pub fn ask(
        &mut self,
        name: &str,
        verb: Verb,
        new: &StackResource,
        old: Option<&StackResource>,
    ) -> Result<Wait, String> {
        let seconds = custom::check(new, old)?.min(if new.has_stand_in { STAND_IN_SECONDS } else { u64::MAX });
        let request = custom::send(self.world, (self.id, name), verb, new, old);
        Ok(Wait::Answer { request, deadline: self.world.later(seconds..=seconds) })
    }

    /// Ends the tasks whose wait is over.
    pub fn collect(&mut self) {
        for (name, task) in mem::take(&mut self.operation.tasks) {
            match self.outcome(&name, &task) {
                None => drop(self.operation.tasks.insert(name, task)),
                Some(Ok(())) => {
                    self.report(&name, task.verb, "COMPLETE", None);
                    self.settle(name, task.verb);
                }
                Some(Err(reason)) => {
                    self.report(&name, task.verb, "FAILED", Some(reason));
                    if self.stack.status.is_cleanup() {
                        self.settle(name.clone(), task.verb);
                    }
                    self.operation.failures.insert(name, task.verb);
                }
            }
        }
    }

    pub fn settle(&mut self, name: String, verb: Verb) {
        if let (Verb::Delete, Some(index)) = (verb, self.stack.leftovers.iter().position(|(own, _)| *own == name)) {
            let (name, resource) = self.stack.leftovers.remove(index);
            if resource.is_retained || resource.is_snapshotted || self.stack.status == StackStatus::DeleteInProgress {
                self.stack.former.push((name, resource));
            }
        }
        self.operation.settled.insert(name);
    }

    fn outcome(&mut self, name: &str, Task { verb, wait }: &Task) -> Option<Result<(), String>> {
        let now = self.world.now();
        let attributes = match wait {
            Wait::Until(at) | Wait::Failure { at, .. } if *at > now => return None,
            Wait::Failure { reason, .. } => Err(reason.clone()),
            Wait::Until(_) => {
                let made = self.stack.resources.get(name).filter(|_| *verb != Verb::Delete);
                return Some(made.map_or(Ok(()), |resource| in_ec2::check_created(self.world, resource)));
            }
            Wait::NestedStack(id) => nested::outcome(self.world.resources(), id, *verb, self.stack.status)?,
            Wait::Answer { request, deadline } => match custom::response(&self.world.account, request) {
                None if *deadline > now => return None,
                None if self.subject(name, *verb).is_some_and(|resource| resource.has_stand_in) => return Some(Ok(())),
                None => Err(custom::silence(request)),
                Some(response) => {
                    response.physical_id.into_iter().for_each(|id| self.rename(name, *verb, id));
                    response.data
                }
            },
        };
        let keep = |attributes: BTreeMap<String, Value>| {
            self.subject(name, *verb).into_iter().for_each(|resource| resource.attributes.clone_from(&attributes));
        };
        Some(attributes.map(keep))
    }

    /// A provider that answers an update with another id has made a replacement.
    fn rename(&mut self, name: &str, verb: Verb, id: String) {
        let Some(resource) = self.stack.resources.get_mut(name).filter(|_| verb != Verb::Delete) else { return };
        let old_id = mem::replace(&mut resource.physical_id, id);
        if verb == Verb::Update && old_id != resource.physical_id {
            let asked = self.world.account.custom_requests.iter().map(|request| &request.event);
            let mut asked = asked.filter(|event| event["StackId"] == self.id && event["LogicalResourceId"] == name);
            let old = StackResource {
                physical_id: old_id,
                properties: asked.next_back().map(|event| event["OldResourceProperties"].clone()).unwrap_or_default(),
                is_retained: resource.is_retained_when_replaced,
                ..resource.clone()
            };
            self.stack.leftovers.push((name.to_owned(), old));
        }
    }

    /// The provider of a custom resource is not told of the cancellation, and its answer is ignored.
    pub fn cancel_tasks(&mut self) {
        for (name, Task { verb, wait }) in mem::take(&mut self.operation.tasks) {
            if let (Verb::Create, Wait::NestedStack(id)) = (verb, &wait) {
                Run::on(self.world, id, |nested| nested.fail("Initiated by parent stack".into()));
            }
            let reason = match (verb, wait) {
                (_, Wait::Failure { reason, .. }) => reason,
                (Verb::Create, _) => "Resource creation cancelled".into(),
                (Verb::Update, _) => "Resource update cancelled".into(),
                (Verb::Delete, _) => "Resource deletion cancelled".into(),
            };
            self.report(&name, verb, "FAILED", Some(reason));
            self.operation.failures.insert(name, verb);
        }
    }
}

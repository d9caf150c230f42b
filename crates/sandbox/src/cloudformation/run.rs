//! An operation on a stack, from status to status.
//!
//! Creating, updating and rolling back all bring the resources in line with the stack's settings
//! (`converge`). Whatever is then left over is deleted (`clean_up`).

use std::mem;

use jiff::Timestamp;

use super::blueprint::stack_name;
use crate::conditions::delay;
use crate::resources::Resources;
use crate::resources::stacks::StackStatus::{self, *};
use crate::resources::stacks::operation::{Operation, Snapshot, Verb};
use crate::resources::stacks::{Execution, NESTED_STACK, Settings, Stack, StackEvent, StackResource};
use crate::world::World;

const MOST_EVENTS_KEPT: usize = 2000;

pub fn next_due(all: &Resources) -> Option<Timestamp> {
    all.stacks.values().filter_map(|stack| stack.operation.as_ref()?.due()).min()
}

pub fn apply_due_changes(world: &mut World) {
    let now = world.now();
    let is_due = |stack: &Stack| stack.operation.as_ref().and_then(Operation::due).is_some_and(|due| due <= now);
    while let Some(id) = world.resources().stacks.iter().find(|(_, stack)| is_due(stack)).map(|(id, _)| id.clone()) {
        Run::on(world, &id, |run| run.step());
    }
}

/// Makes a stack's operation check again whether its waits are over.
pub fn wake(world: &mut World, id: &str) {
    if world.resources().stacks.get(id).is_some_and(|stack| stack.operation.is_some()) {
        let now = world.now();
        let operation = world.resources_mut().stacks.get_mut(id).and_then(|stack| stack.operation.as_mut());
        operation.into_iter().for_each(|operation| operation.wake_at = operation.wake_at.or(Some(now)));
    }
}

pub fn new_stack_id(world: &mut World, name: &str) -> String {
    let uuid = world.new_uuid();
    world.account.arn("cloudformation", &format!("stack/{name}/{uuid}"))
}

pub fn create(world: &mut World, id: &str, parent: Option<String>, settings: Settings, operation: Operation) {
    let (name, created_at) = (stack_name(id).to_owned(), world.now());
    world
        .resources_mut()
        .stacks
        .insert(id.to_owned(), Stack { name, parent, settings, created_at, ..Stack::default() });
    Run::on(world, id, |run| {
        run.operation = operation;
        run.enter(CreateInProgress, Some("User Initiated".into()));
    });
}

/// A stack, taken out of the world while it is worked on.
pub struct Run<'a> {
    pub world: &'a mut World,
    pub id: &'a str,
    pub stack: Stack,
    pub operation: Operation,
}

impl Run<'_> {
    pub fn on(world: &mut World, id: &str, work: impl FnOnce(&mut Run<'_>)) {
        let Some(mut stack) = world.resources().stacks.get(id).cloned() else { return };
        let (status, operation) = (stack.status, stack.operation.take().unwrap_or_default());
        let mut run = Run { world, id, stack, operation };
        work(&mut run);
        let Run { mut stack, operation, .. } = run;
        stack.operation = stack.status.is_in_progress().then_some(operation);
        stack.parent.iter().filter(|_| stack.status != status).for_each(|parent| wake(world, parent));
        world.resources_mut().stacks.insert(id.to_owned(), stack);
    }

    fn step(&mut self) {
        self.operation.wake_at = None;
        match self.stack.status {
            CreateInProgress | UpdateInProgress | UpdateRollbackInProgress => self.converge(),
            status if status.is_cleanup() && self.operation.is_held => {}
            _ => self.clean_up(),
        }
    }

    pub fn emit(
        &mut self,
        logical_id: &str,
        (r#type, physical_id): (&str, &str),
        status: &str,
        reason: Option<&String>,
    ) {
        let at = self.world.now();
        let events = self.world.account.stack_events.entry(self.id.to_owned()).or_default();
        events.push(StackEvent {
            number: events.last().map_or(0, |last| last.number.wrapping_add(1)),
            at,
            logical_id: logical_id.to_owned(),
            physical_id: physical_id.to_owned(),
            r#type: r#type.to_owned(),
            status: status.to_owned(),
            reason: reason.cloned(),
            token: self.operation.token.clone(),
        });
        events.drain(..events.len().saturating_sub(MOST_EVENTS_KEPT));
    }

    pub fn enter(&mut self, status: StackStatus, reason: Option<String>) {
        self.emit(stack_name(self.id), (NESTED_STACK, self.id), status.into(), reason.as_ref());
        (self.stack.status, self.stack.reason) = (status, reason);
        self.operation.settled.clear();
        self.operation.failures.clear();
        self.operation.wake_at = Some(self.world.later(delay::STACK_STATUS));
        let executed = self.stack.change_set.as_ref().and_then(|id| self.world.account.change_sets.get_mut(id));
        if let Some(set) =
            executed.filter(|set| set.execution == Execution::ExecuteInProgress && !status.is_in_progress())
        {
            set.execution =
                if status == UpdateComplete { Execution::ExecuteComplete } else { Execution::ExecuteFailed };
        }
    }

    pub fn update(&mut self, settings: Settings, operation: Operation) {
        for set in self.world.account.change_sets.values_mut() {
            if set.stack == self.id && set.execution == Execution::Available {
                set.execution = Execution::Obsolete;
            }
        }
        let before = Snapshot {
            settings: mem::replace(&mut self.stack.settings, settings),
            outputs: self.stack.outputs.clone(),
            resources: self.stack.resources.clone(),
        };
        self.operation = Operation { before: Some(before), ..operation };
        (self.stack.updated_at, self.stack.change_set) = (Some(self.world.now()), None);
        self.enter(UpdateInProgress, Some("User Initiated".into()));
    }

    pub fn delete(&mut self, token: Option<String>) {
        if matches!(self.stack.status, DeleteInProgress | DeleteComplete) {
            return;
        }
        self.cancel_tasks();
        self.world.account.change_sets.retain(|_, set| set.stack != self.id);
        self.operation = Operation { token, ..Operation::default() };
        self.stack.leftovers.extend(mem::take(&mut self.stack.resources));
        self.enter(DeleteInProgress, Some("User Initiated".into()));
    }

    /// The reason for a stack's failure, if any of its resources has failed.
    pub fn failures(&self) -> Option<String> {
        let sentence = |verb: Verb| {
            let failed = self.operation.failures.iter().filter(|(_, own)| **own == verb);
            let names = failed.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
            let verb = verb.to_string().to_lowercase();
            (!names.is_empty()).then(|| format!("The following resource(s) failed to {verb}: [{names}]. "))
        };
        [Verb::Create, Verb::Update, Verb::Delete].into_iter().filter_map(sentence).reduce(|one, other| one + &other)
    }

    pub fn fail(&mut self, reason: String) {
        self.cancel_tasks();
        match self.stack.status {
            // A nested stack is deleted by its parent, and not by its own rollback.
            CreateInProgress if self.stack.parent.is_some() => self.enter(CreateFailed, Some(reason)),
            CreateInProgress => {
                self.stack.leftovers.extend(mem::take(&mut self.stack.resources));
                let reason = format!("{}. Rollback requested by user.", reason.trim_end_matches([' ', '.']));
                self.enter(RollbackInProgress, Some(reason));
            }
            UpdateInProgress | UpdateCompleteCleanupInProgress => self.roll_back(reason),
            UpdateRollbackInProgress => self.enter(UpdateRollbackFailed, Some(reason)),
            _ => {}
        }
    }

    /// What was added or made as a replacement is left over. What was changed in place is to be changed back.
    fn roll_back(&mut self, reason: String) {
        let before = self.operation.before.take().unwrap_or_default();
        (self.stack.settings, self.stack.outputs, self.operation.is_doomed) = (before.settings, before.outputs, false);
        self.stack.leftovers.clear();
        self.enter(UpdateRollbackInProgress, Some(reason));
        for (name, current) in mem::replace(&mut self.stack.resources, before.resources) {
            match self.stack.resources.get_mut(&name) {
                Some(old) if old.physical_id == current.physical_id => *old = current,
                Some(_) => {
                    self.report(&name, Verb::Update, "COMPLETE", None);
                    self.stack.leftovers.push((name, StackResource { is_retained: false, ..current }));
                }
                None => self.stack.leftovers.push((name, current)),
            }
        }
    }
}

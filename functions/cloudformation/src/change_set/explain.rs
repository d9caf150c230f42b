//! Completes a change set from the templates: why each resource changes, and what a removed nested stack contains.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_cloudformation::types::{StackResourceSummary, TemplateStage};
use stepback_aws::present;
use stepback_core::Context;
use stepback_model::error::{Error, Result};

use super::describe::Described;
use crate::DEEPEST_NESTING;
use crate::changes::{Preview, ResourceAction, ResourceChange, Sources};
use crate::fields::StackName;
use crate::lists::Edit;
use crate::read::{self, Stack};
use crate::template::Template;

/// What is learnt of the stacks on the way, apart from the changes themselves.
#[derive(Default)]
pub struct Findings {
    /// The physical ids in the stack, and in those nested stacks that change.
    pub owned: BTreeSet<String>,
    /// The exports that go or change, each with the lists whose edit brings that about.
    pub exports: BTreeMap<String, BTreeSet<String>>,
}

/// The outermost stack, or one of its nested stacks.
struct Level<'a> {
    stack: &'a Stack,
    template: Template,
    resources: Vec<StackResourceSummary>,
}

/// Visits the outermost stack, and each nested stack in which something changes.
struct Walk<'a> {
    cx: &'a Context,
    edit: &'a Edit,
    resolved: &'a BTreeMap<String, BTreeMap<String, String>>,
    /// The changes whose stack has not been visited yet.
    waiting: Vec<ResourceChange>,
    done: Vec<ResourceChange>,
    findings: Findings,
}

pub async fn explain(cx: &Context, stack: &Stack, edit: &Edit, described: Described) -> Result<(Preview, Findings)> {
    let Preview::Changes(waiting) = described.preview else { return Ok((described.preview, Findings::default())) };
    let resolved = &described.resolved;
    let mut walk = Walk { cx, edit, resolved, waiting, done: Vec::new(), findings: Findings::default() };
    walk.visit(stack, "", Sources::of_lists(edit.parameters()), None).await?;
    // The remaining changes are in new nested stacks, so they have the same causes as those stacks.
    for mut change in std::mem::take(&mut walk.waiting) {
        let outer = walk.done.iter().rfind(|outer| change.path.starts_with(&format!("{}/", outer.path)));
        change.depends_on = outer.map(|outer| outer.depends_on.clone()).unwrap_or_default();
        walk.done.push(change);
    }
    walk.done.sort_by(|a, b| a.path.cmp(&b.path));
    Ok((Preview::Changes(walk.done), walk.findings))
}

impl Walk<'_> {
    /// The paths in this stack begin with `start`. `removal` is the change that deletes the stack, if one does.
    async fn visit(
        &mut self,
        stack: &Stack,
        start: &str,
        mut sources: Sources,
        removal: Option<&ResourceChange>,
    ) -> Result<()> {
        // The processed template has the resources that a transform adds.
        let template = read::template(self.cx, &stack.id, TemplateStage::Processed).await?;
        let level = Level { stack, template, resources: read::resources(self.cx, &stack.id).await? };
        self.findings
            .owned
            .extend(level.resources.iter().filter_map(|own| own.physical_resource_id().map(str::to_owned)));
        let is_here =
            |change: &mut ResourceChange| change.path.strip_prefix(start).is_some_and(|rest| !rest.contains('/'));
        let mut changes: Vec<ResourceChange> = self.waiting.extract_if(.., is_here).collect();
        if let Some(removal) = removal {
            changes = level.all_removed(start, removal);
        } else {
            self.resolved.get(start).into_iter().for_each(|new| sources.add_refreshed(&stack.resolved, new));
            sources.explain(&level.template, &mut changes);
        }
        for list in self.edit.parameters().into_iter().filter(|_| start.is_empty()) {
            self.note_exports(&level, level.template.outputs_tied_to(list, false), &[list.clone()].into());
        }
        for mut change in changes {
            level.complete(&mut change);
            if matches!(change.action, ResourceAction::Remove | ResourceAction::Replace) {
                let outputs =
                    level.template.outputs_tied_to(change.logical_id(), change.action == ResourceAction::Remove);
                self.note_exports(&level, outputs, &change.depends_on);
            }
            self.done.push(change.clone());
            let (inner_start, is_deleted) =
                (format!("{}/", change.path), change.action == ResourceAction::Remove && change.deletes());
            let has_changes = self.waiting.iter().any(|inner| inner.path.starts_with(&inner_start));
            if let Some(id) = change.physical_id.as_deref().filter(|_| change.resource_type == ResourceChange::STACK)
                && change.action != ResourceAction::Add
                && (is_deleted || has_changes)
                && start.matches('/').count() < DEEPEST_NESTING
            {
                let nested = read::stack(self.cx, &StackName::from(id)).await?.ok_or_else(|| Error::vanished(id))?;
                let passed = sources.passed_to(&level.template, change.logical_id());
                Box::pin(self.visit(&nested, &inner_start, passed, is_deleted.then_some(&change))).await?;
            }
        }
        Ok(())
    }

    fn note_exports(&mut self, level: &Level<'_>, outputs: Vec<&String>, lists: &BTreeSet<String>) {
        for export in outputs.into_iter().filter_map(|output| level.stack.exports.get(output)) {
            self.findings.exports.entry(export.clone()).or_default().extend(lists.iter().cloned());
        }
    }
}

impl Level<'_> {
    /// A removal of each resource in this stack. A change set need not list them when it removes the whole stack.
    fn all_removed(&self, start: &str, removal: &ResourceChange) -> Vec<ResourceChange> {
        let removed = |own: &StackResourceSummary| {
            let path = format!("{start}{}", own.logical_resource_id()?);
            let change = ResourceChange::new(path, own.resource_type()?, ResourceAction::Remove, None);
            Some(ResourceChange { depends_on: removal.depends_on.clone(), ..change })
        };
        self.resources.iter().filter_map(removed).collect()
    }

    fn physical_id(&self, name: &str) -> Option<&str> {
        present(self.resources.iter().find(|own| own.logical_resource_id() == Some(name))?.physical_resource_id())
    }

    /// The value of a property that is plain text, or refers to one resource or parameter.
    fn value(&self, resource: &str, property: &str) -> Option<&str> {
        let name = self.template.reference(resource, property)?;
        self.physical_id(name).or(self.stack.parameters.0.get(name).map(String::as_str)).or(Some(name))
    }

    /// Fills in what the template and the list of resources tell about the change.
    fn complete(&self, change: &mut ResourceChange) {
        let name = change.logical_id().to_owned();
        if change.resource_type == "AWS::EC2::Route" {
            // In an older stack, a route's id does not tell which route it is.
            let destination = ["DestinationCidrBlock", "DestinationIpv6CidrBlock", "DestinationPrefixListId"];
            let declared =
                self.value(&name, "RouteTableId").zip(destination.iter().find_map(|own| self.value(&name, own)));
            let route = change.physical_id.as_deref().and_then(|id| id.split_once('|')).or(declared);
            change.route = route.map(|(table, destination)| (table.to_owned(), destination.to_owned()));
        }
        if change.action == ResourceAction::Add {
            let subnet = self.value(&name, "SubnetId").filter(|_| change.resource_type == ResourceChange::GATEWAY);
            change.subnet = subnet.and_then(|id| id.parse().ok());
            if change.resource_type == "AWS::EC2::SubnetRouteTableAssociation" {
                let ends = self.value(&name, "SubnetId").zip(self.value(&name, "RouteTableId"));
                change.association = ends.map(|(subnet, table)| (subnet.to_owned(), table.to_owned()));
            }
            return;
        }
        change.physical_id = change.physical_id.take().or_else(|| self.physical_id(&name).map(str::to_owned));
        change.is_in_cluster = self.template.is_in_cluster(&name);
        if change.action != ResourceAction::Modify {
            change.policy =
                change.policy.or(Some(self.template.policy(&name, change.action == ResourceAction::Remove)));
        }
    }
}

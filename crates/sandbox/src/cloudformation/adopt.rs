//! Takes in a stack that exists elsewhere, with the ids that its resources have there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::json;

use super::blueprint::{Blueprint, Scope, stack_name};
use super::functions::{attribute_path, call};
use super::in_ec2;
use super::nested::attributes;
use crate::Account;
use crate::resources::Tags;
use crate::resources::stacks::template::text;
use crate::resources::stacks::{Settings, Stack, StackResource, StackStatus, Template};

/// A stack at rest, as CloudFormation describes it.
#[derive(Clone, Debug, Default)]
pub struct ExistingStack {
    pub id: String,
    pub status: StackStatus,
    pub template: String,
    pub parameters: BTreeMap<String, String>,
    pub capabilities: BTreeSet<String>,
    pub role: Option<String>,
    pub tags: Tags,
    /// The resources, by logical id.
    pub physical_ids: BTreeMap<String, String>,
    pub outputs: BTreeMap<String, String>,
    /// The values of its SSM-typed parameters.
    pub resolved: BTreeMap<String, String>,
}

impl Account {
    /// Its addresses, its nested stacks and the exports that it imports must be there already. The error says what cannot be simulated.
    pub fn adopt_stack(&mut self, existing: ExistingStack) -> Result<(), String> {
        let template = Arc::new(Template::try_from(existing.template.clone())?);
        if !template.transforms().is_empty() {
            return Err("The template has a transform, which the sandbox cannot run.".into());
        }
        for (name, value) in &existing.resolved {
            self.ssm_parameters.extend(existing.parameters.get(name).map(|key| (key.clone(), value.clone())));
        }
        let settings = Settings {
            parameters: template.parameters(existing.parameters.clone())?,
            template,
            capabilities: existing.capabilities.clone(),
            role: existing.role.clone(),
            tags: existing.tags.clone(),
            resolved: existing.resolved.clone(),
            is_copy: true,
        };
        let blueprint = Blueprint::new(self, &existing.id, &settings)?;
        if let Some(name) = existing.physical_ids.keys().find(|name| !blueprint.has(name)) {
            return Err(format!("The stack has a resource {name}, which its template and parameters do not call for."));
        }
        let (mut resources, changing) = (BTreeMap::new(), BTreeSet::new());
        for part in &blueprint.parts {
            let mut resource = blueprint.declared(part);
            let scope = Scope { account: self, blueprint: &blueprint, resources: &resources, changing: &changing };
            resource.properties = scope.resolve(&resource.properties)?;
            let lacking = || format!("The stack lacks a resource {}, which its template calls for.", part.name);
            resource.physical_id = existing.physical_ids.get(&part.name).cloned().ok_or_else(lacking)?;
            (resource.status, resource.updated_at) = ("CREATE_COMPLETE".into(), self.clock);
            resource.has_stand_in = resource.is_custom();
            if resource.is_stack() {
                self.link_nested(&existing.id, &part.name, &mut resource)?;
            }
            self.add_known_attributes(&part.name, &mut resource, &settings.template, &existing.outputs);
            resources.insert(part.name.clone(), resource);
        }
        let scope = Scope { account: self, blueprint: &blueprint, resources: &resources, changing: &changing };
        let outputs = blueprint.outputs(&scope)?;
        let (name, status, created_at) = (stack_name(&existing.id).to_owned(), existing.status, self.clock);
        let stack = Stack { name, status, settings, outputs, resources, created_at, ..Stack::default() };
        self.resources_mut().stacks.insert(existing.id, stack);
        Ok(())
    }

    fn link_nested(&mut self, parent: &str, name: &str, resource: &mut StackResource) -> Result<(), String> {
        let nested = self.resources_mut().stacks.get_mut(&resource.physical_id);
        let nested = nested.ok_or_else(|| format!("{name} is a nested stack, whose template is not at hand."))?;
        nested.parent = Some(parent.to_owned());
        resource.attributes.extend(attributes(nested));
        let body = nested.settings.template.body().to_owned();
        self.templates.insert(text(&resource.properties["TemplateURL"])?, body);
        Ok(())
    }

    /// The attributes that EC2 or the stack's outputs reveal. Any other is made up when a template asks for it.
    fn add_known_attributes(
        &self,
        name: &str,
        resource: &mut StackResource,
        template: &Template,
        outputs: &BTreeMap<String, String>,
    ) {
        for (output, declared) in template.section("Outputs") {
            if let Some(("Fn::GetAtt", path)) = call(&declared["Value"])
                && let (Ok((owner, attribute)), Some(value)) = (attribute_path(path), outputs.get(output))
                && owner == name
            {
                resource.attributes.insert(attribute.to_owned(), json!(value));
            }
        }
        in_ec2::add_attributes(&self.resources, resource);
    }
}

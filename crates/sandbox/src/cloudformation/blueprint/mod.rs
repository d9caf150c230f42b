//! A template with its parameters: which resources there are to be, and in which order.

mod scope;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

pub use self::scope::Scope;
use super::functions::{Piece, arguments, attribute_path, call, pieces};
use crate::Account;
use crate::resources::stacks::template::{one_or_many, text};
use crate::resources::stacks::{Output, Settings, StackResource, Template};

/// How deep conditions may go, which also ends a circle of them.
const DEEPEST_CONDITION: usize = 100;

pub struct Blueprint {
    pub stack_id: String,
    /// The value of each parameter, including the pseudo parameters such as `AWS::Region`.
    pub parameters: BTreeMap<String, Value>,
    /// The resources, ordered so that each comes after those that it depends on.
    pub parts: Vec<Part>,
    template: Arc<Template>,
    conditions: BTreeMap<String, bool>,
}

pub struct Part {
    pub name: String,
    pub needs: BTreeSet<String>,
}

pub fn stack_name(id: &str) -> &str {
    id.split('/').nth(1).unwrap_or(id)
}

impl Blueprint {
    pub fn new(account: &Account, stack_id: &str, settings: &Settings) -> Result<Self, String> {
        let template = settings.template.clone();
        let typed = |(name, value): (&String, &String)| {
            let value = settings.resolved.get(name).unwrap_or(value);
            let is_list = template.type_of(name).contains("List");
            (name.clone(), if is_list { value.split(',').map(str::trim).collect() } else { json!(value) })
        };
        let pseudo = [
            ("AccountId", json!(account.id)),
            ("NoValue", Value::Null),
            ("NotificationARNs", json!([])),
            ("Partition", json!("aws")),
            ("Region", json!(account.region)),
            ("StackId", json!(stack_id)),
            ("StackName", json!(stack_name(stack_id))),
            ("URLSuffix", json!("amazonaws.com")),
        ];
        let pseudo = pseudo.map(|(name, value)| (format!("AWS::{name}"), value));
        let mut blueprint = Self {
            stack_id: stack_id.to_owned(),
            parameters: settings.parameters.iter().map(typed).chain(pseudo).collect(),
            parts: Vec::new(),
            template: template.clone(),
            conditions: BTreeMap::new(),
        };
        for (name, _) in template.section("Conditions") {
            blueprint.decide(account, &json!({ "Condition": name }), 0)?;
        }
        blueprint.parts = blueprint.ordered_parts()?;
        Ok(blueprint)
    }

    fn decide(&mut self, account: &Account, test: &Value, depth: usize) -> Result<bool, String> {
        let malformed = || format!("Template format error: {test} is not a condition");
        if depth > DEEPEST_CONDITION {
            return Err("Template format error: Circular dependency between conditions".into());
        } else if let Some(name) = test["Condition"].as_str() {
            let definition = self.template.document()["Conditions"].get(name);
            let Some(definition) = definition.filter(|_| !self.conditions.contains_key(name)).cloned() else {
                return self.condition(&test["Condition"]);
            };
            let holds = self.decide(account, &definition, depth + 1)?;
            self.conditions.insert(name.to_owned(), holds);
            return Ok(holds);
        }
        let (name, argument) = call(test).ok_or_else(malformed)?;
        if name == "Fn::Equals" {
            let scope = Scope { account, blueprint: self, resources: &BTreeMap::new(), changing: &BTreeSet::new() };
            let [left, right] = arguments(name, argument)?;
            return Ok(scope.resolve(left)? == scope.resolve(right)?);
        }
        let operands = one_or_many(argument).iter().map(|operand| self.decide(account, operand, depth + 1));
        match (name, operands.collect::<Result<Vec<_>, _>>()?.as_slice()) {
            ("Fn::Not", [holds]) => Ok(!holds),
            ("Fn::And", all) if (2..=10).contains(&all.len()) => Ok(!all.contains(&false)),
            ("Fn::Or", all) if (2..=10).contains(&all.len()) => Ok(all.contains(&true)),
            _ => Err(malformed()),
        }
    }

    fn condition(&self, name: &Value) -> Result<bool, String> {
        let name = text(name)?;
        self.conditions
            .get(&name)
            .copied()
            .ok_or_else(|| format!("Template format error: Condition {name} is not defined."))
    }

    /// The branch that `Fn::If` takes.
    pub fn branch<'a>(&self, argument: &'a Value) -> Result<&'a Value, String> {
        let [name, then, otherwise] = arguments("Fn::If", argument)?;
        Ok(if self.condition(name)? { then } else { otherwise })
    }

    /// The entries of a section whose condition holds.
    pub fn present(&self, section: &str) -> Result<BTreeMap<&String, &Value>, String> {
        let mut entries = BTreeMap::new();
        for (name, entry) in self.template.section(section) {
            if entry.get("Condition").map_or(Ok(true), |name| self.condition(name))? {
                entries.insert(name, entry);
            }
        }
        Ok(entries)
    }

    /// Adds every name that a value refers to, leaving out the branches that are not taken.
    fn gather(&self, value: &Value, names: &mut BTreeSet<String>) -> Result<(), String> {
        match (call(value), value) {
            (Some(("Ref", name)), _) => names.extend([text(name)?]),
            (Some(("Fn::GetAtt", path)), _) => names.extend([attribute_path(path)?.0.to_owned()]),
            (Some(("Fn::If", argument)), _) => self.gather(self.branch(argument)?, names)?,
            (Some(("Fn::Sub", argument)), _) => {
                for piece in pieces(argument)? {
                    match piece {
                        Piece::Text(_) => {}
                        Piece::Given(value) => self.gather(value, names)?,
                        Piece::Name(name) => names.extend(name.split('.').next().map(str::to_owned)),
                    }
                }
            }
            (_, Value::Array(items)) => items.iter().try_for_each(|item| self.gather(item, names))?,
            (_, Value::Object(fields)) => fields.values().try_for_each(|field| self.gather(field, names))?,
            _ => {}
        }
        Ok(())
    }

    /// Each present entry of a section with the resources that it needs, all of which must be present.
    fn needs_in(&self, section: &str) -> Result<Vec<Part>, String> {
        let resources = self.present("Resources")?;
        let part = |(name, entry): (&String, &Value)| {
            let mut needs = one_or_many(&entry["DependsOn"]).iter().map(text).collect::<Result<BTreeSet<_>, _>>()?;
            ["Properties", "Value", "Export"].iter().try_for_each(|field| self.gather(&entry[field], &mut needs))?;
            needs.retain(|need| !self.parameters.contains_key(need));
            match needs.iter().find(|need| !resources.contains_key(need)) {
                Some(need) => Err(format!(
                    "Template format error: Unresolved resource dependencies [{need}] in the {section} block of the template"
                )),
                None => Ok(Part { name: name.clone(), needs }),
            }
        };
        self.present(section)?.into_iter().map(part).collect()
    }

    fn ordered_parts(&self) -> Result<Vec<Part>, String> {
        self.needs_in("Outputs")?;
        let (mut waiting, mut parts, mut placed) = (self.needs_in("Resources")?, Vec::new(), BTreeSet::new());
        while !waiting.is_empty() {
            let ready: Vec<Part> = waiting.extract_if(.., |part| part.needs.is_subset(&placed)).collect();
            if ready.is_empty() {
                let names: Vec<&str> = waiting.iter().map(|part| part.name.as_str()).collect();
                return Err(format!("Circular dependency between resources: [{}]", names.join(", ")));
            }
            placed.extend(ready.iter().map(|part| part.name.clone()));
            parts.extend(ready);
        }
        Ok(parts)
    }

    pub fn mappings(&self) -> &Value {
        &self.template.document()["Mappings"]
    }

    pub fn has(&self, name: &str) -> bool {
        self.parts.iter().any(|part| part.name == name)
    }

    /// A resource as the template declares it, with its properties still to be resolved.
    pub fn declared(&self, part: &Part) -> StackResource {
        let entry = &self.template.document()["Resources"][&part.name];
        let is_database = entry["Type"] == "AWS::RDS::DBCluster"
            || (entry["Type"] == "AWS::RDS::DBInstance" && entry["Properties"]["DBClusterIdentifier"].is_null());
        StackResource {
            r#type: entry["Type"].as_str().unwrap_or_default().to_owned(),
            properties: entry.get("Properties").filter(|own| own.is_object()).cloned().unwrap_or_else(|| json!({})),
            metadata: entry["Metadata"].clone(),
            needs: part.needs.clone(),
            is_retained: entry["DeletionPolicy"] == "Retain",
            is_retained_when_replaced: entry["UpdateReplacePolicy"] == "Retain",
            is_snapshotted: entry.get("DeletionPolicy").map_or(is_database, |policy| policy == "Snapshot"),
            is_snapshotted_when_replaced: entry["UpdateReplacePolicy"] == "Snapshot",
            ..StackResource::default()
        }
    }

    pub fn outputs(&self, scope: &Scope<'_>) -> Result<BTreeMap<String, Output>, String> {
        let output = |(name, entry): (&String, &Value)| {
            let output = Output {
                value: scope.text(&entry["Value"])?,
                description: entry["Description"].as_str().map(str::to_owned),
                export: entry.get("Export").map(|export| scope.text(&export["Name"])).transpose()?,
            };
            Ok((name.clone(), output))
        };
        self.present("Outputs")?.into_iter().map(output).collect()
    }
}

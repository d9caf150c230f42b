//! Evaluates the intrinsic functions that give values.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::Blueprint;
use crate::Account;
use crate::cloudformation::functions::{Piece, arguments, attribute_path, call, pieces};
use crate::cloudformation::{kinds, parameter_store};
use crate::resources::stacks::StackResource;
use crate::resources::stacks::template::{UNKNOWN, text};

/// Gives a value to each name in a template.
pub struct Scope<'a> {
    pub account: &'a Account,
    pub blueprint: &'a Blueprint,
    pub resources: &'a BTreeMap<String, StackResource>,
    /// The resources whose attributes are [`UNKNOWN`].
    pub changing: &'a BTreeSet<String>,
}

impl Scope<'_> {
    /// Null stands for `AWS::NoValue`, and is left out of lists and objects.
    pub fn resolve(&self, value: &Value) -> Result<Value, String> {
        if let Some((name, argument)) = call(value) {
            return self.apply(name, argument);
        }
        match value {
            Value::Null => Ok(Value::Null),
            Value::Array(items) => {
                items.iter().map(|item| self.resolve(item)).filter(|item| *item != Ok(Value::Null)).collect()
            }
            Value::Object(fields) => {
                let resolved = fields.iter().map(|(name, field)| Ok((name.clone(), self.resolve(field)?)));
                let mut resolved = resolved.collect::<Result<Map<_, _>, String>>()?;
                resolved.retain(|_, field| !field.is_null());
                Ok(resolved.into())
            }
            scalar => text(scalar).map(|text| self.with_references(&text)),
        }
    }

    fn with_references(&self, text: &str) -> Value {
        parameter_store::resolve_references(self.account, text).into()
    }

    pub fn text(&self, value: &Value) -> Result<String, String> {
        text(&self.resolve(value)?)
    }

    fn list(&self, name: &str, value: &Value) -> Result<Vec<Value>, String> {
        match self.resolve(value)? {
            Value::Array(items) => Ok(items),
            _ => Err(format!("Template error: {name} requires a list")),
        }
    }

    fn apply(&self, name: &str, argument: &Value) -> Result<Value, String> {
        match name {
            "Ref" => self.reference(&text(argument)?),
            "Fn::GetAtt" => attribute_path(argument).and_then(|path| self.attribute(path)),
            "Fn::If" => self.resolve(self.blueprint.branch(argument)?),
            "Fn::Sub" => self.substitute(argument).map(|text| self.with_references(&text)),
            "Fn::Join" => {
                let [separator, items] = arguments(name, argument)?;
                let items = self.list(name, items)?.iter().map(text).collect::<Result<Vec<_>, _>>()?;
                Ok(self.with_references(&items.join(&text(separator)?)))
            }
            "Fn::Split" => {
                let [separator, whole] = arguments(name, argument)?;
                Ok(self.text(whole)?.split(&text(separator)?).collect())
            }
            "Fn::Select" => {
                let [index, items] = arguments(name, argument)?;
                let (index, items) = (self.text(index)?, self.list(name, items)?);
                let item = index.parse().ok().and_then(|index: usize| items.get(index).cloned());
                item.ok_or_else(|| {
                    format!("Template error: Fn::Select cannot select nonexistent value at index {index}")
                })
            }
            "Fn::FindInMap" => {
                let [map, top, second] = arguments(name, argument)?;
                let (map, top, second) = (self.text(map)?, self.text(top)?, self.text(second)?);
                let absent = || format!("Template error: Unable to get mapping for {map}::{top}::{second}");
                let found = self.blueprint.mappings()[&map][&top].get(&second).ok_or_else(absent)?;
                // A mapping holds no functions.
                found.as_array().map_or_else(|| text(found).map(Value::from), |items| items.iter().map(text).collect())
            }
            "Fn::GetAZs" => Ok(self.account.zone_names().into()),
            "Fn::ImportValue" => self.import(&self.text(argument)?).map(Value::from),
            _ => Err(format!("Template error: {name} may be used only in Conditions")),
        }
    }

    fn substitute(&self, argument: &Value) -> Result<String, String> {
        let written = |piece| match piece {
            Piece::Text(text) => Ok(text.to_owned()),
            Piece::Given(value) => self.text(value),
            Piece::Name(name) => {
                text(&name.split_once('.').map_or_else(|| self.reference(name), |path| self.attribute(path))?)
            }
        };
        pieces(argument)?.into_iter().map(written).collect()
    }

    fn resource(&self, name: &str) -> Result<&StackResource, String> {
        self.resources.get(name).ok_or_else(|| format!("Template format error: Unresolved dependencies [{name}]"))
    }

    fn reference(&self, name: &str) -> Result<Value, String> {
        let parameter = self.blueprint.parameters.get(name).cloned();
        parameter.map_or_else(|| Ok(json!(self.resource(name)?.physical_id)), Ok)
    }

    fn attribute(&self, (name, attribute): (&str, &str)) -> Result<Value, String> {
        let resource = self.resource(name)?;
        match resource.attributes.get(attribute) {
            _ if self.changing.contains(name) => Ok(json!(UNKNOWN)),
            Some(value) => Ok(value.clone()),
            None if resource.is_custom() && !resource.has_stand_in => Err(format!(
                "CustomResource attribute error: Vendor response doesn't contain {attribute} key in object {}|{name}",
                self.blueprint.stack_id
            )),
            None if resource.is_stack() => {
                let output = attribute.trim_start_matches("Outputs.");
                Err(format!("Output '{output}' not found in stack '{}'", resource.physical_id))
            }
            None => Ok(kinds::attribute(self.account, resource, attribute)),
        }
    }

    fn import(&self, name: &str) -> Result<String, String> {
        let mut outputs = self.account.resources.stacks.values().flat_map(|stack| stack.outputs.values());
        let exported = outputs.find(|output| output.export.as_deref() == Some(name)).map(|output| &output.value);
        exported.or(self.account.exports.get(name)).cloned().ok_or_else(|| format!("No export named {name} found"))
    }
}

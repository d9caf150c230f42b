//! JSON in which some strings are JSONata expressions.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jsonata_core::ast::AstNode;
use jsonata_core::evaluator::{Context, Evaluator, EvaluatorError, EvaluatorOptions};
use jsonata_core::value::JValue;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::Thrown;
use crate::time_limit::{LONGEST_EVALUATION, within};

/// Step Functions adds these to JSONata, and this engine does not have them; `$eval` it removes.
const UNSUPPORTED_FUNCTIONS: [&str; 6] = ["$partition(", "$range(", "$hash(", "$uuid(", "$random(", "$eval("];

pub type Variables = BTreeMap<String, JValue>;

#[derive(Debug)]
pub enum Template {
    Literal(Value),
    Expression(String, Box<AstNode>),
    Array(Vec<Template>),
    Object(Vec<(String, Template)>),
}

/// What an expression can see.
pub struct Scope<'a> {
    pub variables: &'a Variables,
    pub states: JValue,
    pub now: Timestamp,
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl Template {
    fn parse(value: Value) -> Result<Self, String> {
        Ok(match value {
            Value::String(text) => match text.strip_prefix("{%").and_then(|rest| rest.strip_suffix("%}")) {
                Some(source) => Self::expression(source.trim())?,
                None if text.trim().starts_with("{%") || text.trim().ends_with("%}") => {
                    return Err(format!("`{text}` must begin with `{{%` and end with `%}}` exactly"));
                }
                None => Self::Literal(text.into()),
            },
            Value::Array(items) => Self::Array(items.into_iter().map(Self::parse).collect::<Result<_, _>>()?),
            Value::Object(fields) => {
                let fields = fields.into_iter().map(|(name, value)| Ok((name, Self::parse(value)?)));
                Self::Object(fields.collect::<Result<_, String>>()?)
            }
            other => Self::Literal(other),
        })
    }

    fn expression(source: &str) -> Result<Self, String> {
        if let Some(call) = UNSUPPORTED_FUNCTIONS.iter().find(|call| source.contains(**call)) {
            return Err(format!("the function `{}` is not supported", call.trim_end_matches('(')));
        }
        let tree =
            jsonata_core::parser::parse(source).map_err(|error| format!("`{source}` is not JSONata: {error}"))?;
        Ok(Self::Expression(source.to_owned(), Box::new(tree)))
    }

    /// The names that an `Assign` sets.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let fields = if let Self::Object(fields) = self { fields.as_slice() } else { &[] };
        fields.iter().map(|(name, _)| name.as_str())
    }

    /// Evaluates a field that a state may leave out. If the state has left it out, the result is `default`.
    pub fn evaluate_or(field: &Option<Self>, scope: &Scope<'_>, default: &Value) -> Result<Value, Thrown> {
        field.as_ref().map_or_else(|| Ok(default.clone()), |template| template.evaluate(scope))
    }

    pub fn evaluate(&self, scope: &Scope<'_>) -> Result<Value, Thrown> {
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::Array(items) => items.iter().map(|item| item.evaluate(scope)).collect(),
            Self::Object(fields) => {
                fields.iter().map(|(name, value)| Ok((name.clone(), value.evaluate(scope)?))).collect()
            }
            Self::Expression(source, tree) => {
                let value = within(LONGEST_EVALUATION, |options| run(tree, scope, options)).map_err(|error| {
                    query_error(format!("The JSONata expression '{source}' threw an error: {error}"))
                })?;
                to_json(&value).ok_or_else(|| {
                    query_error(format!("The JSONata expression '{source}' returned nothing (undefined)."))
                })
            }
        }
    }

    /// Evaluates it, and fails unless the result has the expected type.
    pub fn evaluate_as<T>(
        &self,
        scope: &Scope<'_>,
        field: &str,
        wanted: &str,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T, Thrown> {
        convert(&self.evaluate(scope)?)
            .ok_or_else(|| query_error(format!("The value of the field '{field}' must be {wanted}.")))
    }
}

pub const QUERY_ERROR: &str = "States.QueryEvaluationError";

pub fn query_error(cause: String) -> Thrown {
    Thrown::new(QUERY_ERROR, cause)
}

fn run(tree: &AstNode, scope: &Scope<'_>, options: EvaluatorOptions) -> Result<JValue, EvaluatorError> {
    let mut context = Context::new();
    context.bind("states".to_owned(), scope.states.clone());
    for (name, value) in scope.variables {
        context.bind(name.clone(), value.clone());
    }
    let mut evaluator = Evaluator::with_options(context, options);
    let now = scope.now;
    evaluator.register_fn_override("now", move |_: &[JValue]| Ok(Value::from(format!("{now:.3}")).into()))?;
    evaluator.register_fn_override("millis", move |_: &[JValue]| Ok(JValue::from_i64(now.as_millisecond())))?;
    evaluator.register_fn("parse", |arguments: &[JValue]| {
        let parsed =
            arguments.first().and_then(JValue::as_str).and_then(|text| serde_json::from_str::<Value>(text).ok());
        parsed
            .map(JValue::from)
            .ok_or_else(|| EvaluatorError::EvaluationError("`$parse` needs a string of JSON".to_owned()))
    })?;
    evaluator.evaluate(tree, &JValue::Undefined)
}

/// Converts a value to JSON, unless JSON cannot hold it. Whole numbers stay whole.
fn to_json(value: &JValue) -> Option<Value> {
    Some(match value {
        JValue::Null => Value::Null,
        JValue::Bool(value) => (*value).into(),
        JValue::Number(number) if number.fract() == 0.0 && number.abs() < 2f64.powi(53) => (*number as i64).into(),
        JValue::Number(number) => serde_json::Number::from_f64(*number)?.into(),
        JValue::String(text) => text.as_ref().into(),
        JValue::Array(_) => value.as_array()?.iter().filter_map(to_json).collect(),
        JValue::Object(_) => {
            value.as_object()?.iter().filter_map(|(name, value)| Some((name.clone(), to_json(value)?))).collect()
        }
        _ => return None,
    })
}

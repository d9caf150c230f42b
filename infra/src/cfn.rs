//! The pieces that a CloudFormation template is made of.

use serde_json::{Map, Value, json};
use stepback_model::place::Place;

use crate::VERSION;

/// `Fn::Or` takes this many conditions.
const MOST_ALTERNATIVES: usize = 10;

#[derive(Default)]
pub struct Template {
    pub parameters: Map<String, Value>,
    pub conditions: Map<String, Value>,
    resources: Map<String, Value>,
    outputs: Map<String, Value>,
}

impl Template {
    /// Any text in `properties` that holds `${…}` is substituted at deployment.
    pub fn resource(&mut self, id: &str, kind: &str, condition: Option<&str>, properties: Value) -> &mut Value {
        let mut resource = json!({ "Type": kind });
        if let Some(condition) = condition {
            resource["Condition"] = json!(condition);
        }
        resource["Properties"] = substituted(properties);
        self.resources.entry(id).or_insert(resource)
    }

    /// A role for an AWS service, within the installation's permissions boundary.
    pub fn role(&mut self, id: &str, condition: Option<&str>, service: &str, policy: Value) {
        let mut trust = json!({ "Effect": "Allow", "Principal": { "Service": format!("{service}.amazonaws.com") }, "Action": "sts:AssumeRole" });
        // Lambda does not give the source when it assumes a function's role.
        if service != "lambda" {
            trust["Condition"] = json!({ "StringEquals": { "aws:SourceAccount": reference("AWS::AccountId") } });
        }
        let properties = json!({
            "AssumeRolePolicyDocument": document(vec![trust]),
            "PermissionsBoundary": only_if("HasPermissionsBoundary", reference("PermissionsBoundary")),
            "Policies": [{ "PolicyName": "stepback", "PolicyDocument": policy }],
        });
        self.resource(id, "AWS::IAM::Role", condition, properties);
    }

    pub fn output(&mut self, id: &str, description: &str, value: Value) -> &mut Value {
        self.outputs.entry(id).or_insert(json!({ "Description": description, "Value": value }))
    }

    pub fn into_json(self) -> Value {
        json!({
            "AWSTemplateFormatVersion": "2010-09-09",
            "Description": format!("stepback {VERSION}: AWS changes that finish, or put the account back as it was"),
            "Parameters": self.parameters,
            "Conditions": self.conditions,
            "Resources": self.resources,
            "Outputs": self.outputs,
        })
    }
}

fn substituted(value: Value) -> Value {
    match value {
        Value::String(text) if text.contains("${") => json!({ "Fn::Sub": text }),
        Value::Array(items) => items.into_iter().map(substituted).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, value)| (name, substituted(value))).collect(),
        other => other,
    }
}

/// Wherever the stack is deployed. ARNs are built from names, so that no resource waits for another.
pub fn here() -> Place {
    Place {
        partition: "${AWS::Partition}".into(),
        account: "${AWS::AccountId}".into(),
        region: "${AWS::Region}".into(),
        prefix: "${Prefix}".into(),
    }
}

pub fn reference(id: &str) -> Value {
    json!({ "Ref": id })
}

pub fn arn_of(id: &str) -> Value {
    json!({ "Fn::GetAtt": [id, "Arn"] })
}

pub fn only_if(condition: &str, value: Value) -> Value {
    json!({ "Fn::If": [condition, value, reference("AWS::NoValue")] })
}

pub fn any_of(conditions: &[Value]) -> Value {
    match conditions {
        [one] => one.clone(),
        few if few.len() <= MOST_ALTERNATIVES => json!({ "Fn::Or": few }),
        many => any_of(&many.chunks(MOST_ALTERNATIVES).map(any_of).collect::<Vec<_>>()),
    }
}

pub fn document(statements: Vec<Value>) -> Value {
    json!({ "Version": "2012-10-17", "Statement": statements })
}

pub fn allow(actions: Value, resources: Value) -> Value {
    json!({ "Effect": "Allow", "Action": actions, "Resource": resources })
}

/// `eip-attach` as `EipAttach`.
pub fn pascal(name: impl ToString) -> String {
    name.to_string().split('-').flat_map(|word| [word[..1].to_uppercase(), word[1..].to_owned()]).collect()
}

//! The values of CloudFormation stacks that are compared.

use serde_json::Value;
use stepback_sandbox::resources::Resources;
use stepback_sandbox::resources::stacks::{Stack, StackResource, StackStatus};

use super::{AccountDiff, EXISTENCE};

/// Each workload in a parameter, with its alias if it is one.
fn entries(parameter: &str, value: &str) -> Vec<(String, String)> {
    let Ok(Value::Object(aliases)) = serde_json::from_str(value) else {
        return value
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(|name| (name.to_owned(), parameter.to_owned()))
            .collect();
    };
    let names = aliases
        .iter()
        .flat_map(|(workload, names)| names.as_array().into_iter().flatten().map(move |name| (workload, name)));
    names.map(|(workload, name)| (workload.clone(), format!("alias {}", name.as_str().unwrap_or_default()))).collect()
}

/// The stacks that have not been deleted.
pub fn live(all: &Resources) -> impl Iterator<Item = &Stack> {
    all.stacks.values().filter(|stack| stack.status != StackStatus::DeleteComplete)
}

/// Each value, after its resource and its aspect.
pub fn inventory(all: &Resources) -> Vec<(String, String, String)> {
    let mut values = Vec::new();
    for stack in live(all) {
        let (name, settings) = (&stack.name, &stack.settings);
        let kept = serde_json::json!([settings.template, settings.capabilities, settings.role, settings.tags]);
        values.push((name.clone(), "settings".to_owned(), stepback_model::text::sha256(kept.to_string())));
        for (parameter, value) in &settings.parameters {
            if parameter.ends_with("Workloads") || parameter == "Aliases" {
                values.extend(
                    entries(parameter, value)
                        .into_iter()
                        .map(|(workload, aspect)| (format!("{name}/{workload}"), aspect, "listed".into())),
                );
            } else {
                values.push((name.clone(), format!("parameter {parameter}"), value.clone()));
            }
        }
        values.extend(
            stack
                .resources
                .iter()
                .map(|(id, resource)| (format!("{name}/{id}"), EXISTENCE.to_owned(), resource.physical_id.clone())),
        );
    }
    values
}

/// The resource of a stack that declares this address, gateway, route or subnet association.
pub fn parent(all: &Resources, difference: &AccountDiff) -> Option<String> {
    let is_local = [&difference.before, &difference.after].iter().any(|target| target.as_deref() == Some("local"));
    if let Some(what) = difference.aspect.strip_prefix("route ").filter(|_| !is_local) {
        let declares = |own: &StackResource| match what {
            "table" => {
                own.r#type == "AWS::EC2::SubnetRouteTableAssociation" && own.properties["SubnetId"] == difference.id
            }
            destination => own.route() == Some((difference.id.as_str(), destination)),
        };
        return live(all).find_map(|stack| {
            let (name, _) = stack.resources.iter().find(|(_, own)| declares(own))?;
            Some(format!("{}/{name}", stack.name))
        });
    }
    let tag = |key: &str| all.tags(&difference.id)?.get(&format!("aws:cloudformation:{key}"));
    Some(format!("{}/{}", tag("stack-name")?, tag("logical-id")?))
}

/// Whether the resource belongs to a stack.
pub fn is_owned(all: &Resources, id: &str) -> bool {
    let by_logical_id = |stack: &Stack| {
        id.strip_prefix(&stack.name)
            .and_then(|rest| rest.strip_prefix('/'))
            .is_some_and(|id| stack.resources.contains_key(id))
    };
    let by_id = |stack: &Stack| {
        stack.resources.values().any(|own| own.physical_id == id || own.attributes.values().any(|value| value == id))
    };
    live(all).any(|stack| by_logical_id(stack) || by_id(stack))
}

//! Assembles the templates: one for each part, and the base that nests them.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use stepback_sfn::resource_requests::RESOURCE_MACHINE;

use crate::cfn::{Template, arn_of, artifact, here, reference};
use crate::contents::Contents;
use crate::logs::LogGroup;
use crate::parameters::{self, any_enabled, enabled};
use crate::parts::{self, Part};
use crate::policy::arn_lists;
use crate::{SERVICE_TOKEN_EXPORT, VERSION, functions, keys, machines, people, triggers};

/// Every template, by its key.
pub fn all(contents: &Contents) -> Vec<(String, Value)> {
    let parts = parts::of(contents);
    let (mut nesting, mut templates) = (base(contents, &parts, &parts), Vec::new());
    for part in &parts {
        let template = of_part(contents, part);
        nest(&mut nesting, part, &template);
        templates.push((keys::part(part.name), template));
    }
    templates
        .extend([(keys::TEMPLATE.into(), nesting), (keys::STACK_SET_TEMPLATE.into(), base(contents, &parts, &[]))]);
    templates.into_iter().map(|(key, template)| (key, template.into_json())).collect()
}

/// Everything whose name or ARN other systems may hold. The state machines wait for the parts that are `nested`.
fn base(contents: &Contents, parts: &[Part], nested: &[Part]) -> Template {
    let mut template = Template::new("AWS changes that finish, or put the account back as it was");
    template.parameters = parameters::all(contents);
    template.output("Version", "The version of stepback", json!(VERSION));
    for list in arn_lists(contents.all_functions().map(|function| &function.spec)) {
        let value = json!({ "Fn::If": [template.is_set(list.parameter), reference(list.parameter), "none"] });
        template.output(list.parameter, &format!("The ARNs of {}", list.what), value);
    }

    for group in parts.iter().flat_map(log_groups).chain([LogGroup::COMMON]) {
        group.add(&mut template);
    }
    add_service_token(&mut template, contents);
    for machine in &contents.machines {
        let own_parts = nested.iter().filter(|part| part.users().contains(&machine.enabled_by.as_deref()));
        machines::add(&mut template, machine, parts, &own_parts.map(Part::id).collect::<Vec<_>>());
    }
    triggers::add(&mut template, contents);
    people::add(&mut template, contents, parts);
    template
}

/// Other stacks hold this function's ARN, and CloudFormation cannot change a custom resource's service token.
/// So it is in the base, and its name has no part in it.
fn add_service_token(template: &mut Template, contents: &Contents) {
    let Some(function) = &contents.service_token else { return };
    let machine = contents.machines.iter().find(|machine| machine.name == RESOURCE_MACHINE);
    let Some(workflow) = machine.and_then(|machine| machine.enabled_by.as_deref()) else { return };
    let (name, condition) = (here().name(function.spec.name), enabled(template, workflow));
    let logs = LogGroup::of(function, &[Some(workflow)].into());
    logs.add(template);
    functions::add(template, contents, function, &name, logs, Some(&condition))["DependsOn"] = json!(logs.id());

    let arn = arn_of(&functions::id_of(function));
    let output = template.output("EnvironmentServiceToken", "The ServiceToken of Custom::StepbackEnvironment", arn);
    output["Condition"] = json!(condition);
    output["Export"] = json!({ "Name": { "Fn::Sub": here().name(SERVICE_TOKEN_EXPORT) } });
}

/// A part takes the base's parameters under the same names, and refers to nothing else. So it also deploys alone.
fn of_part(contents: &Contents, part: &Part) -> Template {
    let mut template = Template::new(&format!("the functions of the part `{}`", part.name));
    let mut used: Vec<String> = functions::PARAMETERS.map(String::from).into();
    for list in arn_lists(part.functions.iter().map(|(function, _)| &function.spec)) {
        template.is_set(list.parameter);
        used.push(list.parameter.into());
    }
    for (function, users) in &part.functions {
        let condition = any_enabled(&mut template, function.spec.name, users);
        let (name, logs) = (part.function_name(function), LogGroup::of(function, users));
        functions::add(&mut template, contents, function, &name, logs, condition.as_deref());
        used.extend(users.iter().flatten().filter(|_| condition.is_some()).map(|user| parameters::switch_of(user)));
    }
    template.parameters = parameters::all(contents).into_iter().filter(|(name, _)| used.contains(name)).collect();
    template
}

fn log_groups(part: &Part) -> BTreeSet<LogGroup> {
    part.functions.iter().map(|(function, users)| LogGroup::of(function, users)).collect()
}

fn nest(base: &mut Template, part: &Part, nested: &Template) {
    let passed: Map<String, Value> = nested.parameters.keys().map(|name| (name.clone(), reference(name))).collect();
    let bucket = "https://s3.${AWS::Region}.${AWS::URLSuffix}/${ArtifactBucket}";
    let url = format!("{bucket}/{}", artifact(&keys::part(part.name)));
    let condition = any_enabled(base, &part.id(), &part.users());
    let properties = json!({ "TemplateURL": url, "Parameters": passed });
    base.resource(&part.id(), "AWS::CloudFormation::Stack", condition.as_deref(), properties)["DependsOn"] =
        log_groups(part).into_iter().map(LogGroup::id).collect();
}

//! What IAM is asked about each of CloudFormation's calls.

use super::blueprint::stack_name;
use super::change_sets;
use crate::Account;
use crate::iam::Access;
use crate::params::Params;

/// The id of the stack that a call names, directly or through a change set.
fn stack_id<'a>(account: &'a Account, params: &Params) -> Option<&'a String> {
    let of_change_set = change_sets::named(account, params).map(|(_, set)| &set.stack);
    of_change_set.or_else(|| Some(account.resources.stack(params.get("StackName")?)?.0))
}

/// The name and the id of the stack that a call acts on.
pub fn named(account: &Account, params: &Params) -> Vec<String> {
    match stack_id(account, params) {
        Some(id) => vec![stack_name(id).to_owned(), id.clone()],
        None => params.get("StackName").map(str::to_owned).into_iter().collect(),
    }
}

pub fn accesses(account: &Account, name: &str, params: &Params) -> Vec<Access> {
    let id = stack_id(account, params);
    let resource = match (id, params.get("StackName")) {
        (Some(id), _) => id.clone(),
        (None, Some(id)) if id.starts_with("arn:") => id.to_owned(),
        (None, Some(name)) => account.arn("cloudformation", &format!("stack/{name}/*")),
        (None, None) => params.get("ChangeSetName").unwrap_or("*").to_owned(),
    };
    let mut access = Access::new(format!("cloudformation:{name}"), resource);
    for (key, parameter) in [("ChangeSetName", "ChangeSetName"), ("RoleArn", "RoleARN"), ("TemplateUrl", "TemplateURL")]
    {
        if let Some(value) = params.get(parameter) {
            access = access.with(&format!("cloudformation:{key}"), value);
        }
    }
    for (key, value) in id.and_then(|id| account.resources.stacks.get(id)).iter().flat_map(|own| &own.settings.tags) {
        access = access.with(&format!("aws:ResourceTag/{key}"), value);
    }
    for (key, value) in params.tags("Tags.member") {
        access = access.with(&format!("aws:RequestTag/{key}"), &value).with("aws:TagKeys", &key);
    }
    let passed = |role| Access::new("iam:PassRole", role).with("iam:PassedToService", "cloudformation.amazonaws.com");
    [access].into_iter().chain(params.get("RoleARN").map(passed)).collect()
}

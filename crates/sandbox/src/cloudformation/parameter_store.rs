//! What templates read from Parameter Store: SSM-typed parameters, and `{{resolve:ssm:…}}`.

use std::collections::BTreeMap;

use crate::Account;
use crate::resources::stacks::Template;
use crate::resources::stacks::template::UNKNOWN;

const REFERENCE: &str = "{{resolve:ssm:";

/// The value of a parameter that a stack has created, or else of one that the account lists.
fn value<'a>(account: &'a Account, name: &str) -> Option<&'a str> {
    let mut resources = account.resources.stacks.values().flat_map(|stack| stack.resources.values());
    let made = resources.find(|own| own.r#type == "AWS::SSM::Parameter" && own.physical_id == name);
    made.and_then(|own| own.properties["Value"].as_str()).or(account.ssm_parameters.get(name).map(String::as_str))
}

/// The newest value for each SSM-typed parameter, also for one whose key is as before.
pub fn resolve_parameters(
    account: &Account,
    template: &Template,
    parameters: &BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>, String> {
    let resolve = |(name, key): (&String, &String)| {
        let found = value(account, key).or(key.contains(UNKNOWN).then_some(UNKNOWN));
        let absent = || format!("Unable to fetch parameters [{key}] from parameter store for this account.");
        Ok((name.clone(), found.ok_or_else(absent)?.to_owned()))
    };
    parameters
        .iter()
        .filter(|(name, _)| template.type_of(name).starts_with("AWS::SSM::Parameter::Value<"))
        .map(resolve)
        .collect()
}

/// A reference with a version, or to a name that the account lacks, stays as it is written.
pub fn resolve_references(account: &Account, text: &str) -> String {
    let mut pieces = text.split(REFERENCE);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| {
        match piece.split_once("}}").and_then(|(name, rest)| Some((value(account, name)?, rest))) {
            Some((value, rest)) => done + value + rest,
            None => done + REFERENCE + piece,
        }
    })
}

//! Lambda's aliases and versions in the sandbox, with Lambda's own rules for them.

mod copy;

use serde_json::{Value, json};
use stepback_model::time::{Seconds, Timestamp};
use stepback_sandbox::resources::AddedResource;
use stepback_sandbox::{Account, Answer, Rejection, Request, ServiceCall, ServiceState, SimulatedService};

/// How long provisioned concurrency takes to move to another version.
const WARMING: Seconds = Seconds::minutes(3);
const WEIGHTS: &str = "AdditionalVersionWeights";

/// An alias is stored under `function:alias`, and a version under `function:version`.
pub struct SimulatedAliases;

fn alias(version: &str, weights: Value) -> AddedResource {
    let attributes = [("FunctionVersion".to_owned(), json!(version)), (WEIGHTS.to_owned(), weights)];
    let bookkeeping = [("RevisionId".to_owned(), json!("first"))];
    AddedResource {
        r#type: "AWS::Lambda::Alias".into(),
        attributes: attributes.into_iter().collect(),
        bookkeeping: bookkeeping.into_iter().collect(),
        ..AddedResource::default()
    }
}

fn version(role: Option<&str>, dead_letter_target: Option<&str>) -> AddedResource {
    let dead_letters = json!({ "TargetArn": dead_letter_target });
    let attributes = [("Role".to_owned(), json!(role)), ("DeadLetterConfig".to_owned(), dead_letters)];
    let r#type = "AWS::Lambda::Version".into();
    AddedResource { r#type, attributes: attributes.into_iter().collect(), ..AddedResource::default() }
}

impl SimulatedService for SimulatedAliases {
    fn name(&self) -> &'static str {
        "lambda"
    }

    fn calls(&self) -> &'static [&'static str] {
        &["GetAlias", "GetFunctionConfiguration", "UpdateAlias"]
    }

    fn recognise(&self, request: &Request) -> Option<ServiceCall> {
        let (function, rest) = request.path.strip_prefix("/2015-03-31/functions/")?.split_once('/')?;
        let (name, qualifier) = match (request.method.as_str(), rest.strip_prefix("aliases/")) {
            ("GET", Some(alias)) => ("GetAlias", alias),
            ("PUT", Some(alias)) => ("UpdateAlias", alias),
            ("GET", None) if rest == "configuration" => {
                ("GetFunctionConfiguration", request.query.strip_prefix("Qualifier=")?)
            }
            _ => return None,
        };
        Some(ServiceCall {
            name,
            resource_id: format!("{function}:{}", qualifier.replace("%24", "$")),
            iam_resource: format!("function:{function}"),
            input: serde_json::from_slice(&request.body).unwrap_or_default(),
        })
    }

    fn perform(&self, call: &ServiceCall, state: &mut ServiceState<'_>) -> Answer {
        let id = &call.resource_id;
        if call.name == "UpdateAlias" {
            return update(id, &call.input, state);
        }
        let found = state.lagging_resources().remove(id).ok_or_else(|| not_found(id))?;
        Ok(if call.name == "GetAlias" { describe(id, &found, state) } else { found.attributes.into() })
    }

    fn add_samples(&self, account: &mut Account) {
        let role = |name: &str| version(Some(&format!("arn:aws:iam::{}:role/{name}", account.id)), None);
        let mut warm = alias("1", json!({}));
        warm.bookkeeping.insert("HasProvisionedConcurrency".into(), true.into());
        let samples = [
            ("checkout:1", role("checkout")),
            ("checkout:2", role("checkout")),
            ("checkout:3", role("checkout-next")),
            ("checkout:live", alias("1", json!({}))),
            ("checkout:warm", warm),
        ];
        account.resources_mut().added.extend(samples.map(|(id, resource)| (id.to_owned(), resource)));
    }
}

fn not_found(id: &str) -> Rejection {
    Rejection::with_status(404, "ResourceNotFoundException", format!("Function not found: {id}"))
}

/// The weights that Lambda shows by itself while it warms up a new version.
fn warming_weights(alias: &AddedResource, now: Timestamp) -> Option<Value> {
    let warming = alias.bookkeeping.get("Warming")?;
    let until: Timestamp = warming["Until"].as_str()?.parse().ok()?;
    (now < until).then(|| warming["Weights"].clone())
}

fn describe(id: &str, alias: &AddedResource, state: &ServiceState<'_>) -> Value {
    let account = state.account();
    let weights = warming_weights(alias, state.now()).unwrap_or_else(|| alias.attributes[WEIGHTS].clone());
    json!({
        "AliasArn": format!("arn:aws:lambda:{}:{}:function:{id}", account.region, account.id),
        "FunctionVersion": alias.attributes["FunctionVersion"],
        "RoutingConfig": { WEIGHTS: weights },
        "RevisionId": alias.bookkeeping["RevisionId"],
    })
}

fn update(id: &str, input: &Value, state: &mut ServiceState<'_>) -> Answer {
    let mut alias = state.account().resources.added.get(id).ok_or_else(|| not_found(id))?.clone();
    if input.get("RevisionId").is_some_and(|revision| *revision != alias.bookkeeping["RevisionId"]) {
        return Err(Rejection::with_status(412, "PreconditionFailedException", "The revision id is not the latest."));
    }
    if warming_weights(&alias, state.now()).is_some() {
        return Err(Rejection::with_status(409, "ResourceConflictException", "An update of the alias is in progress."));
    }
    let old_version = alias.attributes["FunctionVersion"].clone();
    let new_version = input.get("FunctionVersion").unwrap_or(&old_version).clone();
    let weights = input["RoutingConfig"].get(WEIGHTS).unwrap_or(&alias.attributes[WEIGHTS]).clone();
    check_versions(id, new_version.as_str().unwrap_or_default(), &weights, state.account())?;
    if alias.bookkeeping.contains_key("HasProvisionedConcurrency") && new_version != old_version {
        let weights = json!({ old_version.as_str().unwrap_or_default(): 1.0 });
        alias.bookkeeping.insert("Warming".into(), json!({ "Until": WARMING.after(state.now()), "Weights": weights }));
    }
    alias.attributes.extend([("FunctionVersion".to_owned(), new_version), (WEIGHTS.to_owned(), weights)]);
    alias.bookkeeping.insert("RevisionId".into(), state.new_uuid().into());
    let reply = describe(id, &alias, state);
    state.resources_mut().insert(id.to_owned(), alias);
    Ok(reply)
}

fn check_versions(alias: &str, main: &str, weights: &Value, account: &Account) -> Answer<()> {
    let function = alias.split_once(':').map_or(alias, |(function, _)| function);
    let find = |version: &str| {
        let id = format!("{function}:{version}");
        account.resources.added.get(&id).ok_or_else(|| not_found(&id))
    };
    let (own, others) = (find(main)?, Vec::from_iter(weights.as_object().into_iter().flat_map(|all| all.keys())));
    for other in &others {
        if others.len() > 1 || *other == main || [main, other].contains(&"$LATEST") || find(other)? != own {
            let message =
                "An alias takes one other published version, with the same role and dead-letter configuration.";
            return Err(Rejection::new("InvalidParameterValueException", message));
        }
    }
    Ok(())
}

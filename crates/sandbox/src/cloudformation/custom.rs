//! The protocol of custom resources: requests to a function, and its answers to a presigned URL.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::run::wake;
use crate::http::{Answer, Rejection, form};
use crate::resources::stacks::operation::Verb;
use crate::resources::stacks::{CustomRequest, StackResource};
use crate::world::World;
use crate::{Account, Request};

const LONGEST_ANSWER_BYTES: usize = 4096;
const LONGEST_ID_BYTES: usize = 1024;
const LONGEST_TIMEOUT_SECONDS: u64 = 3600;
const URL_LIFE_SECONDS: i64 = 7200;
const MOST_KEPT: usize = 500;

/// A request that is to be delivered to a custom resource's function.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub function_arn: String,
    pub event: Value,
}

impl Invocation {
    /// The upload of this body to the `ResponseURL`.
    pub fn upload(&self, body: impl Into<Vec<u8>>) -> Request {
        let (path, query) = location(&self.event);
        Request {
            method: "PUT".into(),
            path: path.to_owned(),
            query: query.to_owned(),
            target: None,
            body: body.into(),
        }
    }
}

/// The path and the query of an event's `ResponseURL`.
fn location(event: &Value) -> (&str, &str) {
    let url = event["ResponseURL"].as_str().unwrap_or_default().trim_start_matches("https://");
    url[url.find('/').unwrap_or_default()..].split_once('?').unwrap_or_default()
}

pub fn take_invocations(account: &mut Account) -> Vec<Invocation> {
    let take = |request: &mut CustomRequest| {
        request.is_taken = true;
        let function_arn = request.event["ServiceToken"].as_str().unwrap_or_default().to_owned();
        Invocation { function_arn, event: request.event.clone() }
    };
    account.custom_requests.iter_mut().filter(|request| !request.is_taken).map(take).collect()
}

/// The seconds that the provider has to answer, provided that it can be called.
pub fn check(resource: &StackResource, old: Option<&StackResource>) -> Result<u64, String> {
    let token = &resource.properties["ServiceToken"];
    if old.is_some_and(|old| old.properties["ServiceToken"] != *token) {
        return Err("Modifying service token is not allowed.".into());
    } else if !token.as_str().is_some_and(|token| token.starts_with("arn:")) {
        return Err("Invalid service token".into());
    }
    let timeout = resource.properties.get("ServiceTimeout");
    (timeout.map_or(Some(LONGEST_TIMEOUT_SECONDS), |seconds| seconds.as_str()?.parse().ok()))
        .filter(|seconds| (1..=LONGEST_TIMEOUT_SECONDS).contains(seconds))
        .ok_or_else(|| "ServiceTimeout must be an integer from 1 to 3600.".into())
}

/// Puts a request in the outbox, and returns its id.
pub fn send(
    world: &mut World,
    (stack_id, logical_id): (&str, &str),
    verb: Verb,
    resource: &StackResource,
    old: Option<&StackResource>,
) -> String {
    let (id, signature, now) = (world.new_uuid(), world.new_id(""), world.now());
    let key: String = form_urlencoded::byte_serialize(format!("{stack_id}|{logical_id}|{id}").as_bytes()).collect();
    let url = format!(
        "https://cloudformation-custom-resource-response-{}.s3.amazonaws.com/{}?AWSAccessKeyId=SANDBOX&Expires={}&Signature={signature}%3D",
        world.account.region.replace('-', ""),
        key.replace("%2F", "/"),
        now.as_second() + URL_LIFE_SECONDS,
    );
    let mut event = json!({
        "RequestType": verb,
        "ServiceToken": resource.properties["ServiceToken"],
        "ResponseURL": url,
        "StackId": stack_id,
        "RequestId": id,
        "LogicalResourceId": logical_id,
        "ResourceType": resource.r#type,
        "ResourceProperties": resource.properties,
    });
    if verb != Verb::Create {
        event["PhysicalResourceId"] = json!(resource.physical_id);
    }
    if let Some(old) = old {
        event["OldResourceProperties"] = old.properties.clone();
    }
    let requests = &mut world.account.custom_requests;
    requests.push(CustomRequest { event, sent_at: now, is_taken: false, answers: Vec::new() });
    requests.drain(..requests.len().saturating_sub(MOST_KEPT));
    id
}

pub fn is_upload(request: &Request) -> bool {
    request.target.is_none() && request.path.contains("/arn%3Aaws%3Acloudformation%3A")
}

/// S3 accepts any body. CloudFormation checks it later.
pub fn receive(world: &mut World, upload: &Request) -> Answer {
    let now = world.now();
    let is_signed_for = |request: &&mut CustomRequest| {
        let (path, query) = location(&request.event);
        upload.path.ends_with(path) && form(query.as_bytes()) == form(upload.query.as_bytes())
    };
    let request = world.account.custom_requests.iter_mut().find(is_signed_for).ok_or_else(|| {
        let message = "The request signature we calculated does not match the signature you provided.";
        Rejection::with_status(403, "SignatureDoesNotMatch", message)
    })?;
    if now.as_second() > request.sent_at.as_second() + URL_LIFE_SECONDS {
        return Err(Rejection::with_status(403, "AccessDenied", "Request has expired"));
    }
    request.answers.push((now, String::from_utf8_lossy(&upload.body).into_owned()));
    let stack = request.event["StackId"].as_str().unwrap_or_default().to_owned();
    wake(world, &stack);
    Ok(Value::Null)
}

pub struct Response {
    /// Every well-formed answer has one, even an answer that reports a failure.
    pub physical_id: Option<String>,
    pub data: Result<BTreeMap<String, Value>, String>,
}

pub fn silence(request_id: &str) -> String {
    format!(
        "CloudFormation did not receive a response from your Custom Resource. Please check your logs for requestId \
         [{request_id}]."
    )
}

/// What the first answer to a request says.
pub fn response(account: &Account, request_id: &str) -> Option<Response> {
    let request = account.custom_requests.iter().rfind(|request| request.event["RequestId"] == request_id)?;
    let (_, body) = request.answers.first()?;
    Some(read(&request.event, body).unwrap_or_else(|problem| Response { physical_id: None, data: Err(problem) }))
}

fn read(event: &Value, body: &str) -> Result<Response, String> {
    if body.len() > LONGEST_ANSWER_BYTES {
        return Err("Response object is too long.".into());
    }
    let answer = serde_json::from_str(body).ok().filter(Value::is_object).ok_or("Response is not valid JSON")?;
    let wrong_echo = ["StackId", "RequestId", "LogicalResourceId"].into_iter().find(|name| answer[name] != event[name]);
    let null = ["Reason", "Data", "NoEcho"].into_iter().find(|name| answer.get(name).is_some_and(Value::is_null));
    if let Some(name) = wrong_echo.or(null) {
        return Err(format!("Invalid {name}"));
    }
    let id = answer["PhysicalResourceId"].as_str().filter(|id| (1..=LONGEST_ID_BYTES).contains(&id.len()));
    let physical_id = Some(id.ok_or("Invalid PhysicalResourceId")?.to_owned());
    let data = match answer["Status"].as_str() {
        Some("SUCCESS") => Ok(answer
            .get("Data")
            .map_or(Ok(BTreeMap::new()), |data| serde_json::from_value(data.clone()))
            .map_err(|_| "Invalid Response object: Value of property Data must be an object")?),
        Some("FAILED") => Err(format!(
            "Received response status [FAILED] from custom resource. Message returned: {} (RequestId: {})",
            answer["Reason"].as_str().ok_or("Invalid Reason")?,
            event["RequestId"].as_str().unwrap_or_default(),
        )),
        _ => return Err("Invalid Status".into()),
    };
    Ok(Response { physical_id, data })
}

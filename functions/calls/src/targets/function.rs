//! A user's Lambda function.

use aws_sdk_lambda::config::timeout::TimeoutConfig;
use aws_sdk_lambda::primitives::Blob;
use aws_sdk_lambda::{Client, Config};
use serde_json::Value;
use stepback_aws::{Classify, present, unless_code};
use stepback_core::{Context, Permission};
use stepback_model::change::Change;
use stepback_model::error::{Kind, Result};
use stepback_model::text::shortened;
use stepback_model::time::Seconds;

use crate::callable::{self, CALLABLE_TARGETS};
use crate::event::read_reply;
use crate::target::{Address, FunctionName, Target};

/// What [`check_function`] needs.
pub const READ_FUNCTION: Permission = CALLABLE_TARGETS.scope().allows(&["lambda:GetFunctionConfiguration"]);
/// What [`invoke`] needs.
pub const INVOKE_FUNCTION: Permission = CALLABLE_TARGETS.scope().allows(&["lambda:InvokeFunction"]);

const CONNECT_TIMEOUT: Seconds = Seconds(5);
/// With these codes, Lambda says that a function is waking up or being deployed, and has not run.
const NOT_READY: [&str; 6] = [
    "EC2ThrottledException",
    "ResourceNotReadyException",
    "ResourceConflictException",
    "CodeArtifactUserPendingException",
    "ENINotReadyException",
    "SnapStartNotReadyException",
];

/// With a code that begins so, Lambda says that it cannot start the function. The status is 502, but nothing has run.
const CANNOT_START: [&str; 5] = ["KMS", "EC2", "ENI", "Subnet", "Invalid"];

/// Checks that the function exists and may be called, and gives its time-out. It only reads.
pub async fn check_function(cx: &Context, change: &Change, name: &FunctionName) -> Result<Seconds> {
    let target = Target::Function(name.clone());
    timeout(cx, &target, &callable::address(cx, change, &target)?).await
}

/// Calls a function that may be called, and waits up to `patience` for its reply. The inner error is the function's own.
pub async fn invoke(
    cx: &Context,
    change: &Change,
    name: &FunctionName,
    payload: &Value,
    patience: Seconds,
) -> Result<Result<Value, String>> {
    send(cx, &callable::address(cx, change, &Target::Function(name.clone()))?, payload, patience).await
}

pub(super) async fn timeout(cx: &Context, target: &Target, address: &Address) -> Result<Seconds> {
    let call = cx.client(Client::new).get_function_configuration().function_name(address.qualified_arn());
    let found = unless_code(call.send().await.classify(), "ResourceNotFoundException")?;
    let function = found.ok_or_else(|| callable::missing(cx, target))?;
    // This finds the functions of an installation with another prefix, too.
    let variables = function.environment().and_then(|environment| environment.variables());
    if variables.is_some_and(|variables| variables.contains_key("STEPBACK_ACTION")) {
        return Err(callable::own(target));
    }
    let durable = function.durable_config().and_then(|durable| durable.execution_timeout());
    let seconds = function.timeout().max(durable).and_then(|seconds| u32::try_from(seconds).ok());
    Ok(seconds.map_or(Seconds::minutes(15), Seconds))
}

pub(super) async fn send(
    cx: &Context,
    address: &Address,
    payload: &Value,
    patience: Seconds,
) -> Result<Result<Value, String>> {
    let timeouts =
        TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT.duration()).operation_timeout(patience.duration());
    let call = cx.client(Client::new).invoke().function_name(address.qualified_arn());
    let call = call.payload(Blob::new(payload.to_string())).customize();
    let answer = match call.config_override(Config::builder().timeout_config(timeouts.build())).send().await.classify()
    {
        Err(error) if NOT_READY.contains(&error.code.as_str()) => return Err(error.into_kind(Kind::NotReady)),
        Err(error)
            if error.kind == Kind::OutcomeUnknown && CANNOT_START.iter().any(|start| error.code.starts_with(start)) =>
        {
            let hint = format!("Lambda cannot start `{}`. Check its code, its key and its network", address.name);
            return Err(error.into_kind(Kind::Failed).hint(hint));
        }
        answer => answer?,
    };
    let reply = read_reply(answer.payload().map_or(&[][..], |payload| payload.as_ref()));
    if present(answer.function_error()).is_none() {
        return Ok(Ok(reply));
    }
    let words: Vec<&str> = ["errorType", "errorMessage"].iter().filter_map(|field| reply[field].as_str()).collect();
    Ok(Err(shortened(&if words.is_empty() { reply.to_string() } else { words.join(": ") }, 1000)))
}

//! Lambda, Step Functions and Systems Manager, for the functions, state machines and documents that follow a script.

mod automations;
mod functions;
mod machines;
mod runs;

use serde_json::{Value, json};

use self::runs::{Call, name_in, text};
use crate::Account;
use crate::fault::Trouble;
use crate::http::{Answer, Reply, Request, form};
use crate::iam::Access;
use crate::world::World;

type Handler = fn(&mut Call<'_>) -> Answer;

pub const INVOKE_FUNCTION: &str = "lambda:InvokeFunction";
/// `StartExecution`, under a name that tells it from the starts of the state machines that run elsewhere.
const START_EXECUTION: &str = "states:StartUserExecution";
const START_AUTOMATION: &str = "ssm:StartAutomationExecution";

/// The calls that begin a run.
pub const STARTS: [&str; 3] = [INVOKE_FUNCTION, START_EXECUTION, START_AUTOMATION];

pub const CALLS: &[(&str, Handler)] = &[
    ("lambda:GetFunctionConfiguration", functions::describe),
    (INVOKE_FUNCTION, functions::invoke),
    ("states:DescribeStateMachine", machines::describe),
    (START_EXECUTION, machines::start),
    ("states:DescribeExecution", machines::describe_execution),
    ("states:GetExecutionHistory", machines::history),
    ("states:StopExecution", machines::stop),
    ("ssm:GetDocument", automations::document),
    (START_AUTOMATION, automations::start),
    ("ssm:GetAutomationExecution", automations::execution),
    ("ssm:DescribeAutomationExecutions", automations::list),
    ("ssm:StopAutomationExecution", automations::stop),
];

/// A request for one of [`CALLS`].
pub struct TargetCall {
    pub action: &'static str,
    body: Value,
}

impl TargetCall {
    pub fn recognise(request: &Request, account: &Account) -> Option<Self> {
        let body = || serde_json::from_slice::<Value>(&request.body).unwrap_or_default();
        let (action, body) = if let Some(rest) = request.path.strip_prefix("/2015-03-31/functions/") {
            let (function, call) = rest.split_once('/')?;
            let action = match (request.method.as_str(), call) {
                ("GET", "configuration") => "lambda:GetFunctionConfiguration",
                ("POST", "invocations") => INVOKE_FUNCTION,
                _ => return None,
            };
            (
                action.to_owned(),
                json!({ "FunctionName": form(function.as_bytes()).into_keys().next(), "Payload": body() }),
            )
        } else {
            match request.target.as_ref()?.split_once('.')? {
                ("AmazonSSM", call) => (format!("ssm:{call}"), body()),
                ("AWSStepFunctions", call) => {
                    let body = body();
                    let arn = body["stateMachineArn"].as_str().or(body["executionArn"].as_str())?;
                    // Other state machines run elsewhere, and only there is it known whether they exist.
                    if !account.scripts.contains_key(name_in(arn)) && call != "DescribeStateMachine" {
                        return None;
                    }
                    (if call == "StartExecution" { START_EXECUTION.to_owned() } else { format!("states:{call}") }, body)
                }
                _ => return None,
            }
        };
        Some(Self { action: CALLS.iter().find(|(known, _)| *known == action)?.0, body })
    }

    /// Whether it is about a state machine that has a script.
    pub fn is_for_scripted_machine(&self, account: &Account) -> bool {
        let arn = self.body["stateMachineArn"].as_str().or(self.body["executionArn"].as_str());
        arn.is_some_and(|arn| account.scripts.contains_key(name_in(arn)))
    }

    /// What a start hands to its target.
    pub fn payload(&self) -> Option<Value> {
        match self.action {
            INVOKE_FUNCTION => Some(self.body["Payload"].clone()),
            START_EXECUTION => serde_json::from_str(text(&self.body, "input")).ok(),
            START_AUTOMATION => Some(self.body["Parameters"].clone()),
            _ => None,
        }
    }

    /// What IAM has to allow.
    pub fn accesses(&self, account: &Account) -> Vec<Access> {
        let (action, body) = (self.action, &self.body);
        match action.split_once(':') {
            Some(("lambda", _)) => vec![Access::new(action, functions::arn(account, body))],
            Some(("ssm", _)) => automations::accesses(account, action, body),
            _ => {
                let arn = body["executionArn"].as_str().map_or_else(|| machines::arn(account, body), str::to_owned);
                vec![Access::new(action.replace("User", ""), arn)]
            }
        }
    }

    pub fn perform(&self, world: &mut World, trouble: Option<Trouble>) -> Answer {
        let (payload, fails_later) = (self.payload().unwrap_or_default(), trouble == Some(Trouble::FailLater));
        let mut call = Call { world, body: &self.body, payload, fails_later };
        let handler = CALLS.iter().find(|(known, _)| *known == self.action);
        handler.map_or(Ok(Value::Null), |(_, handler)| handler(&mut call))
    }
}

/// Makes the reply of an invocation wait for the function's end, and marks it if the function has failed.
pub fn finish_invocation(reply: Reply, run: &crate::TargetRun) -> Reply {
    let delay = run.ends_at.duration_since(run.started_at).unsigned_abs();
    Reply { delay, is_function_error: run.error.is_some(), ..reply }
}

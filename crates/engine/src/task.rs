//! Task states, and the Retry and Catch that they share with Map and Parallel.

use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use serde_json::{Value, json};

use crate::definition::{Jitter, Resource, Retrier, Type};
use crate::execution::{Branch, Leaving, Visit, leave, payload_text};
use crate::template::Template;
use crate::{Execution, Host, Thrown};

const DEFAULT_TIMEOUT_SECONDS: u64 = 99_999_999;
const LONGEST_DELAY_SECONDS: u32 = 31_622_400;

impl Retrier {
    fn delay(&self, earlier_retries: u32, random: impl FnOnce() -> f64) -> Duration {
        let grown = f64::from(self.interval_seconds.unwrap_or(1))
            * self.backoff_rate.unwrap_or(2.0).powf(earlier_retries.into());
        let capped = grown.min(self.max_delay_seconds.unwrap_or(LONGEST_DELAY_SECONDS).into());
        let drawn = if self.jitter_strategy == Some(Jitter::Full) { capped * random() } else { capped };
        // Step Functions waits whole seconds.
        Duration::try_from_secs_f64(drawn.floor()).unwrap_or_default()
    }
}

impl<H: Host> Execution<'_, H> {
    pub(crate) async fn with_retries<'s>(
        &self,
        visit: &mut Visit<'s>,
        branch: &mut Branch,
    ) -> Result<Leaving<'s>, Thrown> {
        let state = visit.state;
        let mut retries = vec![0; state.retry.len()];
        let thrown = loop {
            let thrown = match self.attempt(visit, branch).await {
                Ok(leaving) => return Ok(leaving),
                Err(thrown) => thrown,
            };
            // The first retrier that matches decides, also when it is used up.
            let first =
                state.retry.iter().zip(&mut retries).find(|(retrier, _)| thrown.is_matched_by(&retrier.error_equals));
            let Some((retrier, count)) = first.filter(|(retrier, count)| **count < retrier.max_attempts.unwrap_or(3))
            else {
                break thrown;
            };
            self.host.sleep(retrier.delay(*count, || self.host.random())).await;
            *count += 1;
            visit.retries += 1;
        };
        let Some(catcher) = state.catch.iter().find(|catcher| thrown.is_matched_by(&catcher.error_equals)) else {
            return Err(thrown);
        };
        let caught = json!({ "Error": thrown.error, "Cause": thrown.cause });
        let leaving = leave(&catcher.exit, &self.scope(visit, branch, Some(("errorOutput", caught.clone()))), &caught);
        leaving.map_err(|thrown| self.noted(thrown, visit, branch))
    }

    async fn attempt<'s>(&self, visit: &Visit<'s>, branch: &mut Branch) -> Result<Leaving<'s>, Thrown> {
        let result = match visit.state.r#type {
            Type::Task => self.task(visit, branch).await?,
            _ => Box::pin(self.fan_out(visit, branch)).await?,
        };
        let leaving = leave(&visit.state.exit, &self.scope(visit, branch, Some(("result", result.clone()))), &result);
        leaving.map_err(|thrown| self.noted(thrown, visit, branch))
    }

    async fn task(&self, visit: &Visit<'_>, branch: &mut Branch) -> Result<Value, Thrown> {
        let state = visit.state;
        let timeout = state.timeout_seconds.as_ref().map(|seconds| {
            seconds.evaluate_as(&self.scope(visit, branch, None), "TimeoutSeconds", "a whole number above 0", |value| {
                value.as_u64().filter(|seconds| *seconds > 0)
            })
        });
        let token = (state.resource == Some(Resource::InvokeAndWait)).then(|| self.host.task_token());
        let context = token.as_ref().map(|token| ("Task", json!({ "Token": token })));
        let arguments = Template::evaluate_or(&state.arguments, &self.scope(visit, branch, context), &visit.input);
        let prepared = timeout.transpose().and_then(|timeout| Ok((timeout, arguments?)));
        let (timeout, arguments) = prepared.map_err(|thrown| self.noted(thrown, visit, branch))?;
        let (kind, resource) = match state.resource {
            Some(Resource::Invoke) => ("lambda", "invoke"),
            Some(Resource::InvokeAndWait) => ("lambda", "invoke.waitForTaskToken"),
            _ => ("states", "startExecution"),
        };
        let about = |mut details: Value| {
            (details["resourceType"], details["resource"]) = (json!(kind), json!(resource));
            details
        };
        let parameters = payload_text(&arguments, &format!("The input of task '{}'", visit.name))?;
        let mut scheduled = json!({ "region": self.region(), "parameters": parameters });
        if let Some(seconds) = timeout {
            scheduled["timeoutInSeconds"] = seconds.into();
        }
        self.emit(branch, "TaskScheduled", about(scheduled))?;
        self.emit(branch, "TaskStarted", about(json!({})))?;
        let call = async {
            let result = match &token {
                Some(token) => {
                    let payload = arguments["Payload"].clone();
                    let answer = self.host.task_answer(token, &payload);
                    let submitted = self.invoke(arguments).await?;
                    self.emit(branch, "TaskSubmitted", about(json!({ "output": submitted.to_string() })))?;
                    answer.await
                }
                None if kind == "lambda" => self.invoke(arguments).await,
                None => self.host.start_execution(arguments).await,
            }?;
            Ok::<_, Thrown>((payload_text(&result, &format!("The result of task '{}'", visit.name))?, result))
        };
        let timeout = Duration::from_secs(timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
        let ending = match select(pin!(call), pin!(self.host.time_out(timeout))).await {
            Either::Left((ending, _)) => Some(ending),
            Either::Right(_) => None,
        };
        match ending {
            Some(Ok((output, result))) => {
                let details = json!({ "output": output, "outputDetails": { "truncated": false } });
                self.emit(branch, "TaskSucceeded", about(details)).map(|()| result)
            }
            Some(Err(thrown)) => self.emit(branch, "TaskFailed", about(thrown.details())).and(Err(thrown)),
            None => self
                .emit(branch, "TaskTimedOut", about(json!({ "error": "States.Timeout" })))
                .and(Err(Thrown::new("States.Timeout", ""))),
        }
    }

    async fn invoke(&self, mut arguments: Value) -> Result<Value, Thrown> {
        let payload = arguments.get_mut("Payload").map_or(json!({}), Value::take);
        let function = arguments["FunctionName"]
            .as_str()
            .ok_or_else(|| Thrown::new("States.Runtime", "The field 'FunctionName' is required."))?;
        let payload = self.host.invoke(function, payload).await?;
        Ok(json!({ "ExecutedVersion": "$LATEST", "Payload": payload, "StatusCode": 200 }))
    }
}

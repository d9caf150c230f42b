//! Stands in for Lambda.

use std::rc::Rc;

use serde_json::Value;
use stepback_core::{Function, error_payload};
use stepback_engine::Thrown;
use stepback_sandbox::Caller;
use tokio::time::timeout;

use crate::Runner;
use crate::simulation::{CALLER, START_EXECUTION, StartExecution};

impl Runner {
    /// Runs a function as Lambda would. `session` names the caller in the sandbox's log.
    pub(super) async fn call(
        self: &Rc<Self>,
        function: &'static Function,
        session: &str,
        payload: Value,
    ) -> Result<Value, Thrown> {
        let runner = self.clone();
        let policy =
            runner.simulation.as_ref().map(|_| runner.installed.policy(&function.spec, &runner.listed_arns.borrow()));
        let caller = Caller { role: runner.place.name(function.spec.name), session: session.to_owned(), policy };
        let starter = self.clone();
        let start: StartExecution = Box::new(move |body| starter.answer_start(body));
        // The function gets a task of its own, since it outlives an execution that is stopped.
        let work = async move { timeout(function.spec.timeout.duration(), function.call(&runner.cx, payload)).await };
        match tokio::task::spawn_local(CALLER.scope(caller, START_EXECUTION.scope(start, work))).await {
            Ok(Ok(result)) => result.map_err(|error| thrown(&error)),
            Ok(Err(_)) => Err(Thrown::from_function("Sandbox.Timedout", "The function timed out")),
            Err(error) => Err(Thrown::from_function("Runtime.ExitError", &error.to_string())),
        }
    }
}

pub fn thrown(error: &stepback_model::error::Error) -> Thrown {
    let (kind, message) = error_payload(error);
    Thrown::from_function(&kind, &message)
}

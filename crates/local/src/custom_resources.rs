//! Hands the sandbox's custom-resource requests to stepback's function, as Lambda would.

use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;
use stepback_infra::SERVICE_TOKEN_EXPORT;

use crate::Runner;

const FUNCTION: &str = stepback_statemachines::SERVICE_TOKEN.name;
/// After which Lambda tries an asynchronous invocation again.
const RETRIES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(60), Duration::from_secs(120)];
const TICK: Duration = Duration::from_secs(1);

impl Runner {
    pub fn service_token(&self) -> String {
        self.place.arn("lambda", format!("function:{}", self.place.name(FUNCTION)))
    }

    /// As an installation does, so that a template in the sandbox can import it.
    pub fn export_service_token(&self) {
        if let Some(simulation) = &self.simulation {
            simulation.with_account(|account| {
                account.exports.insert(self.place.name(SERVICE_TOKEN_EXPORT), self.service_token())
            });
        }
    }

    /// Invokes the function with one event, and does not wait for it.
    pub fn deliver(self: &Rc<Self>, event: Value) {
        let runner = self.clone();
        let Some(function) = stepback_statemachines::functions().find(|function| function.spec.name == FUNCTION) else {
            return;
        };
        tokio::task::spawn_local(async move {
            for pause in RETRIES {
                tokio::time::sleep(pause).await;
                if runner.call(function, FUNCTION, event.clone()).await.is_ok() {
                    break;
                }
            }
        });
    }

    /// Gives back the requests that are for other functions.
    pub fn deliver_requests(self: &Rc<Self>) -> Vec<stepback_sandbox::Invocation> {
        let all = self.simulation.iter().flat_map(|simulation| simulation.sandbox().take_invocations(simulation.now()));
        let (own, others): (Vec<_>, _) = all.partition(|invocation| invocation.function_arn == self.service_token());
        own.into_iter().for_each(|invocation| self.deliver(invocation.event));
        others
    }

    /// Delivers requests until no stack is in progress. Those for other functions go unanswered.
    pub async fn settle_stacks(self: &Rc<Self>) {
        while self
            .simulation
            .iter()
            .any(|simulation| simulation.resources().stacks.values().any(|stack| stack.status.is_in_progress()))
        {
            self.deliver_requests();
            tokio::time::sleep(TICK).await;
        }
    }
}

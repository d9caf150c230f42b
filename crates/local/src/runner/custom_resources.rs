//! Hands the sandbox's custom-resource requests to stepback's function, as Lambda would.

use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;
use stepback_infra::SERVICE_TOKEN_EXPORT;
use stepback_sandbox::Trouble;

use crate::Runner;

/// How long Lambda waits before each attempt at an asynchronous invocation.
const RETRIES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(60), Duration::from_secs(120)];
/// How long Lambda keeps an event that it could not deliver.
const QUEUE_MINUTES: u32 = 360;
const TICK: Duration = Duration::from_secs(1);

impl Runner {
    /// The ARN of the custom resource's function, if there is one.
    pub fn service_token(&self) -> Option<String> {
        let name = self.installed.service_token()?.spec.name;
        Some(self.place.arn("lambda", format!("function:{}", self.place.name(name))))
    }

    /// Exports the service token as an installation does, so that a template in the sandbox can import it.
    pub fn export_service_token(&self) {
        if let Some((simulation, token)) = self.simulation.as_ref().zip(self.service_token()) {
            simulation.with_account(|account| account.exports.insert(self.place.name(SERVICE_TOKEN_EXPORT), token));
        }
    }

    /// Invokes the function with one event, and does not wait for it.
    pub fn deliver(self: &Rc<Self>, event: Value) {
        let runner = self.clone();
        let Some(function) = self.installed.service_token() else { return };
        tokio::task::spawn_local(async move {
            for pause in RETRIES {
                tokio::time::sleep(pause).await;
                runner.await_lambda().await;
                if runner.call(function, function.spec.name, event.clone()).await.is_ok() {
                    break;
                }
            }
        });
    }

    /// Lambda keeps an event in its queue while it is throttled or failing itself.
    async fn await_lambda(&self) {
        let trouble = || self.simulation.as_ref().and_then(|simulation| simulation.sandbox().trouble_for_invocation());
        for _ in 0..QUEUE_MINUTES {
            if !matches!(trouble(), Some(Trouble::Throttle | Trouble::Error)) {
                return;
            }
            tokio::time::sleep(Duration::from_secs(60)).await;
        }
    }

    /// Delivers the requests that are for stepback's function, and returns the others.
    pub fn deliver_requests(self: &Rc<Self>) -> Vec<stepback_sandbox::Invocation> {
        let all = self.simulation.iter().flat_map(|simulation| simulation.sandbox().take_invocations(simulation.now()));
        let (own, others): (Vec<_>, _) =
            all.partition(|invocation| Some(&invocation.function_arn) == self.service_token().as_ref());
        own.into_iter().for_each(|invocation| self.deliver(invocation.event));
        others
    }

    /// Delivers requests until no stack is in progress. Those for other functions go unanswered.
    pub async fn settle_stacks(self: &Rc<Self>) {
        let Some(simulation) = &self.simulation else { return };
        while simulation.resources().stacks.values().any(|stack| stack.status.is_in_progress()) {
            self.deliver_requests();
            tokio::time::sleep(TICK).await;
        }
    }
}

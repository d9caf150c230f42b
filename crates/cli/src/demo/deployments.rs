//! Deploys a story's stacks, and tells what CloudFormation makes of it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use stepback_client::Result;
use stepback_local::{Runner, Simulation};
use stepback_model::time::{Seconds, Timestamp};
use stepback_sandbox::resources::stacks::{Stack, StackEvent, StackStatus};
use stepback_sandbox::{Caller, shop};

use super::plot::bug;
use crate::options::Options;
use crate::render::account::Part;
use crate::terminal;

const POLL: Duration = Duration::from_millis(100);

pub struct Deployer {
    pub simulation: Simulation,
    runner: Rc<Runner>,
}

#[derive(Serialize)]
pub struct Deployment {
    pub stack: String,
    pub status: StackStatus,
    /// Why the custom resource failed, as it told CloudFormation.
    pub message: Option<String>,
    pub outputs: BTreeMap<String, String>,
}

impl Deployment {
    pub fn mentions(&self, words: &[&str]) -> bool {
        self.message.as_ref().is_some_and(|message| words.iter().all(|word| message.contains(word)))
    }
}

impl Deployer {
    pub fn new(options: &Options) -> Result<Self> {
        let simulation = options.simulate(options.settings.sample_account(Timestamp::now())?);
        let runner = options.settings.distribution.runner(&simulation, &options.settings.prefix);
        runner.export_service_token();
        Ok(Self { simulation, runner })
    }

    /// Shows the account, and gives its resources.
    pub fn picture(&self, heading: &str) -> Value {
        super::picture(&self.simulation, heading, &[Part::Addresses, Part::Stacks]);
        json!(self.simulation.resources())
    }

    pub fn physical_id(&self, stack: &str, logical_id: &str) -> Option<String> {
        Some(self.stack(stack).ok()?.resources.get(logical_id)?.physical_id.clone())
    }

    fn stack(&self, name: &str) -> Result<Stack> {
        let found = self.simulation.resources().stack(name).map(|(_, stack)| stack.clone());
        found.ok_or_else(|| bug(format!("The story has no stack `{name}`")))
    }

    async fn settle(&self, name: &str, template: &str, parameters: &[(&str, &str)]) -> Result<Stack> {
        shop::deploy(&mut self.simulation.sandbox(), self.simulation.now(), name, template, parameters).map_err(bug)?;
        self.runner.settle_stacks().await;
        self.runner.idle().await;
        self.stack(name)
    }

    /// Deploys a stack without showing it. It must succeed.
    pub async fn prepare(&self, name: &str, template: &str, parameters: &[(&str, &str)]) -> Result<()> {
        match self.settle(name, template, parameters).await?.status {
            StackStatus::CreateComplete | StackStatus::UpdateComplete => Ok(()),
            status => Err(bug(format!("The story's stack `{name}` is {status}"))),
        }
    }

    pub async fn deploy(
        &self,
        name: &str,
        template: &str,
        parameters: &[(&str, &str)],
        loses_last_address: bool,
    ) -> Result<Deployment> {
        tokio::time::sleep(Duration::from_secs(60)).await;
        let (start, mut rows) = (self.simulation.now(), Vec::new());
        let rival = async {
            if loses_last_address {
                self.take_an_address_after_preflight().await;
                rows.push((self.simulation.now(), "meanwhile".into(), "Somebody takes the last address".into()));
            }
            std::future::pending().await
        };
        let stack = tokio::select! {
            biased;
            stack = self.settle(name, template, parameters) => stack?,
            never = rival => never,
        };
        rows.extend(self.events_since(start));
        rows.sort_by_key(|(at, ..)| *at);
        let line = |(at, who, what): &(_, String, String)| {
            format!("{:>7}  {who:15}  {what}", Seconds::between(start, *at).to_string())
        };
        terminal::note(rows.iter().map(line));

        let message = self.failure_since(start);
        terminal::note(message.iter().map(|message| format!("CloudFormation was told: {message}")));
        let outputs = stack.outputs.into_iter().map(|(name, output)| (name, output.value)).collect();
        Ok(Deployment { stack: name.to_owned(), status: stack.status, message, outputs })
    }

    async fn take_an_address_after_preflight(&self) {
        let earlier = self.runner.runs().len();
        let is_updating = || {
            let mut runs = self.runner.runs().into_iter().skip(earlier);
            runs.any(|run| run.history().iter().any(|event| event.details["name"] == "UpdateStack"))
        };
        while !is_updating() {
            tokio::time::sleep(POLL).await;
        }
        drop(self.simulation.sandbox().call(self.simulation.now(), &Caller::default(), "ec2", "AllocateAddress", &[]));
    }

    /// Lists when each stack's status changed, and when a resource failed.
    fn events_since(&self, start: Timestamp) -> Vec<(Timestamp, String, String)> {
        self.simulation.with_account(|account| {
            let mut rows = Vec::new();
            for (id, stack) in &account.resources.stacks {
                let what = |event: &StackEvent| match event.status.as_str() {
                    status if event.physical_id == *id && !status.contains("CLEANUP") => Some(status.to_owned()),
                    status => status.ends_with("FAILED").then(|| format!("{status}: {}", event.logical_id)),
                };
                let events = account.stack_events.get(id).into_iter().flatten().filter(|event| event.at >= start);
                rows.extend(events.filter_map(|event| Some((event.at, stack.name.clone(), what(event)?))));
            }
            rows
        })
    }

    fn failure_since(&self, start: Timestamp) -> Option<String> {
        self.simulation.with_account(|account| {
            let answers = account.custom_requests.iter().flat_map(|request| &request.answers);
            let mut recent = answers.filter(|(at, _)| *at >= start);
            recent.find_map(|(_, body)| Some(serde_json::from_str::<Value>(body).ok()?["Reason"].as_str()?.to_owned()))
        })
    }
}

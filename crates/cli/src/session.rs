//! One account and region, and the engine that runs state machines on it.

use std::rc::Rc;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use jiff::Timestamp;
use serde_json::Value;
use stepback_aws::Classify;
use stepback_engine::Event;
use stepback_ledger::{Head, Ledger, NO_TABLE};
use stepback_local::{Runner, Simulation};
use stepback_model::error::Error;
use stepback_model::ids::ChangeId;
use stepback_model::place::Place;
use stepback_model::report::Engine;
use stepback_model::time::Seconds;
use stepback_sandbox::{Account, Conditions};
use stepback_statemachines::StateMachine;

use crate::args::{Global, Weather};
use crate::failure::{Failure, Result};
use crate::profile::Profile;
use crate::{cloud, terminal};

pub const USUAL_LAG: Seconds = Seconds(3);
const OTHER_ENGINES: &str =
    "`--engine direct` runs changes from here with nothing installed, and `--engine sandbox` needs no account";

pub enum Executions {
    Local(Rc<Runner>),
    Cloud(aws_sdk_sfn::Client),
}

pub struct Session {
    pub options: Global,
    pub place: Place,
    pub config: SdkConfig,
    pub ledger: Ledger,
    pub executions: Executions,
    simulation: Option<Simulation>,
    /// The ARN that AWS gave at sign-in. A simulation has no sign-in.
    signed_in_as: Option<String>,
}

pub fn simulate(account: Account, weather: &Weather) -> Simulation {
    let lag = weather.lag.unwrap_or(USUAL_LAG).duration();
    let simulation =
        Simulation::new(account, Conditions { seed: weather.seed.unwrap_or(0), lag, ..Conditions::default() });
    simulation.sandbox().set_faults(weather.faults.clone());
    simulation
}

impl Session {
    pub fn simulated(options: &Global, simulation: &Simulation) -> Self {
        let runner = Runner::simulated(simulation, &options.prefix);
        runner.export_service_token();
        let options = Global { engine: Engine::Sandbox, ..options.clone() };
        Self::new(
            options,
            runner.place.clone(),
            &simulation.sdk_config(),
            Executions::Local(runner),
            Some(simulation.clone()),
        )
    }

    /// Finds the account by the SDK's usual settings.
    pub async fn real(options: &Global) -> Result<Self> {
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(Duration::from_secs(5))
            .read_timeout(Duration::from_secs(60))
            .build();
        let profile = Profile::find(options).await?;
        let config = Profile::config(options, timeouts).await;
        let hint = |fix: &str| format!("{fix}. `stepback install` then sets it up; {OTHER_ENGINES}");
        let hint = |fix: &str| if options.engine == Engine::StepFunctions { hint(fix) } else { fix.to_owned() };
        let region = config
            .region()
            .ok_or_else(|| Failure::new("No AWS region is set", hint("Give `--region`, or set `AWS_REGION`")))?;
        let identity =
            aws_sdk_sts::Client::new(&config).get_caller_identity().send().await.classify().map_err(|error| {
                let usual = || hint("Check the profile, the credentials and the network");
                Failure::new("Could not sign in to AWS", profile.sign_in_hint().unwrap_or_else(usual)).detail(error)
            })?;
        let place = Place {
            account: identity.account().unwrap_or_default().to_owned(),
            region: region.to_string(),
            ..Place::of_arn(identity.arn().unwrap_or("arn:aws"), &options.prefix)
        };
        let executions = match options.engine {
            Engine::StepFunctions => Executions::Cloud(aws_sdk_sfn::Client::new(&patient(&config))),
            _ => Executions::Local(Runner::direct(&config, place.clone())),
        };
        Ok(Self { signed_in_as: identity.arn, ..Self::new(options.clone(), place, &config, executions, None) })
    }

    fn new(
        options: Global,
        place: Place,
        config: &SdkConfig,
        executions: Executions,
        simulation: Option<Simulation>,
    ) -> Self {
        let config = patient(config);
        let ledger = Ledger::new(&config, &place.prefix);
        Self { options, place, config, ledger, executions, simulation, signed_in_as: None }
    }

    pub fn engine(&self) -> Engine {
        self.options.engine
    }

    pub fn now(&self) -> Timestamp {
        self.simulation.as_ref().map_or_else(Timestamp::now, Simulation::now)
    }

    /// The ARN of whoever runs this command.
    pub async fn caller(&self) -> Result<String> {
        if let Some(arn) = &self.signed_in_as {
            return Ok(arn.clone());
        }
        let identity = aws_sdk_sts::Client::new(&self.config).get_caller_identity().send().await.classify()?;
        Ok(identity.arn.unwrap_or_default())
    }

    /// Absent unless both this session and the change's execution are on Step Functions.
    pub fn step_functions_for(&self, head: &Head) -> Option<&aws_sdk_sfn::Client> {
        match &self.executions {
            Executions::Cloud(client) if head.engine != Engine::Direct => Some(client),
            _ => None,
        }
    }

    pub fn whereabouts(&self) -> String {
        format!("account {} in {}, engine {}", self.place.account, self.place.region, self.engine())
    }

    /// A command for this same engine, region and installation.
    pub fn command(&self, words: &str) -> String {
        self.engine().command(words, &self.place.region, &self.place.prefix)
    }

    pub fn confirm(&self, question: &str) -> Result<()> {
        if self.options.asks() { terminal::confirm(&format!("{question} ({})?", self.whereabouts())) } else { Ok(()) }
    }

    /// A name for an execution or a change, which no other has.
    pub fn new_name(&self, stem: impl std::fmt::Display) -> String {
        format!("{stem:.56}-{}-{:06x}", self.now().strftime("%Y%m%d-%H%M%S"), fastrand::u32(..1 << 24))
    }

    pub fn not_installed(&self, what: &str) -> Failure {
        let message = format!("{what} is not installed in account {} in {}", self.place.account, self.place.region);
        Failure::new(message, format!("Run `{}`. Or: {OTHER_ENGINES}", self.command("install")))
    }

    /// What was read from the ledger. Without an installation, a missing table only means no changes yet.
    pub fn or_empty<T: Default>(&self, read: Result<T, Error>) -> Result<T> {
        match read {
            Err(error) if error.code == NO_TABLE && self.engine() == Engine::StepFunctions => {
                Err(self.not_installed("stepback"))
            }
            Err(error) if error.code == NO_TABLE => Ok(T::default()),
            read => Ok(read?),
        }
    }

    pub async fn find(&self, id: &ChangeId) -> Result<Option<Head>> {
        Ok(self.or_empty(self.ledger.head(id).await)?.map(|head| head.value))
    }

    /// Returns the execution's ARN.
    pub async fn start(&self, machine: StateMachine, name: &str, input: Value) -> Result<String> {
        let arn = self.place.state_machine_arn(machine);
        match &self.executions {
            Executions::Local(runner) => match runner.start(&arn, name, input) {
                Ok(run) => Ok(run.start.execution_arn.clone()),
                Err(error) => Err(Failure::new(error.to_string(), "Try again")),
            },
            Executions::Cloud(client) => {
                match client
                    .start_execution()
                    .state_machine_arn(arn)
                    .name(name)
                    .input(input.to_string())
                    .send()
                    .await
                    .classify()
                {
                    Err(error) if error.code == "StateMachineDoesNotExist" => {
                        Err(self.not_installed(&format!("`{}`", self.place.name(machine))))
                    }
                    // The name is new, so this is our own first try, whose reply was lost.
                    Err(error) if error.code != "ExecutionAlreadyExists" => Err(error.into()),
                    _ => Ok(self.place.execution_arn(machine, name)),
                }
            }
        }
    }

    /// Waits until an execution has more than `seen` events, and gives the new ones.
    pub async fn events_after(&self, arn: &str, seen: u64) -> Result<Vec<Event>> {
        match &self.executions {
            Executions::Local(runner) => {
                let run =
                    runner.run(arn).ok_or_else(|| Failure::new(format!("`{arn}` does not run here"), "Try again"))?;
                Ok(run.events_after(seen as usize).await)
            }
            Executions::Cloud(client) => cloud::events_after(client, arn, seen).await.map_err(|error| {
                let hint = format!("The change may still be running: `{}` shows it", self.command("list"));
                Failure::new(format!("Lost sight of execution `{arn}`"), hint).detail(error)
            }),
        }
    }

    pub fn console_url(&self, arn: &str) -> Option<String> {
        matches!(self.executions, Executions::Cloud(_)).then(|| cloud::console_url(&self.place, arn))
    }
}

/// The CLI's own calls are all safe to repeat.
fn patient(config: &SdkConfig) -> SdkConfig {
    config.to_builder().retry_config(RetryConfig::standard().with_max_attempts(6)).build()
}

impl Global {
    pub fn asks(&self) -> bool {
        !self.yes && self.engine != Engine::Sandbox
    }
}

//! One account and region, and the engine that runs state machines on it.

use std::rc::Rc;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use jiff::Timestamp;
use serde_json::Value;
use stepback_aws::Classify;
use stepback_ledger::{Head, Ledger, NO_TABLE};
use stepback_local::{Runner, Simulation};
use stepback_model::ids::ChangeId;
use stepback_model::place::Place;
use stepback_model::report::Engine;
use stepback_statemachines::StateMachine;

use crate::error::{Error, ErrorKind, Result};
use crate::event::Event;
use crate::history;
use crate::profile::Profile;
use crate::settings::Settings;

const OTHER_ENGINES: &str =
    "`--engine direct` runs changes from here with nothing installed, and `--engine sandbox` needs no account";

pub enum Executions {
    Local(Rc<Runner>),
    Cloud(aws_sdk_sfn::Client),
}

pub struct Client {
    settings: Settings,
    observer: Box<dyn Fn(&Event)>,
    pub place: Place,
    pub config: SdkConfig,
    pub ledger: Ledger,
    pub executions: Executions,
    simulation: Option<Simulation>,
    /// The ARN that AWS gave at sign-in. A simulation has no sign-in.
    signed_in_as: Option<String>,
}

impl Client {
    pub fn simulated(settings: Settings, simulation: &Simulation) -> Self {
        let runner = Runner::simulated(simulation, &settings.prefix);
        runner.export_service_token();
        let settings = Settings { engine: Engine::Sandbox, ..settings };
        Self::new(
            settings,
            runner.place.clone(),
            &simulation.sdk_config(),
            Executions::Local(runner),
            Some(simulation.clone()),
        )
    }

    /// Finds the account by the SDK's usual settings.
    pub async fn connect(settings: Settings) -> Result<Self> {
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(Duration::from_secs(5))
            .read_timeout(Duration::from_secs(60))
            .build();
        let profile = Profile::find(&settings).await?;
        let config = Profile::config(&settings, timeouts).await;
        let hint = |fix: &str| format!("{fix}. `stepback install` then sets it up; {OTHER_ENGINES}");
        let hint = |fix: &str| if settings.engine == Engine::StepFunctions { hint(fix) } else { fix.to_owned() };
        let region = config
            .region()
            .ok_or_else(|| Error::new("No AWS region is set", hint("Give `--region`, or set `AWS_REGION`")))?;
        let identity =
            aws_sdk_sts::Client::new(&config).get_caller_identity().send().await.classify().map_err(|error| {
                let usual = || hint("Check the profile, the credentials and the network");
                Error::new("Could not sign in to AWS", profile.sign_in_hint().unwrap_or_else(usual)).detail(error)
            })?;
        let place = Place {
            account: identity.account().unwrap_or_default().to_owned(),
            region: region.to_string(),
            ..Place::of_arn(identity.arn().unwrap_or("arn:aws"), &settings.prefix)
        };
        let executions = match settings.engine {
            Engine::StepFunctions => Executions::Cloud(aws_sdk_sfn::Client::new(&patient(&config))),
            _ => Executions::Local(Runner::direct(&config, place.clone())),
        };
        Ok(Self { signed_in_as: identity.arn, ..Self::new(settings, place, &config, executions, None) })
    }

    fn new(
        settings: Settings,
        place: Place,
        config: &SdkConfig,
        executions: Executions,
        simulation: Option<Simulation>,
    ) -> Self {
        let config = patient(config);
        let ledger = Ledger::new(&config, &place.prefix);
        Self { settings, observer: Box::new(|_| {}), place, config, ledger, executions, simulation, signed_in_as: None }
    }

    pub fn engine(&self) -> Engine {
        self.settings.engine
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

    /// Absent unless both this client and the change's execution are on Step Functions.
    pub fn step_functions_for(&self, head: &Head) -> Option<&aws_sdk_sfn::Client> {
        match &self.executions {
            Executions::Cloud(sfn) if head.engine != Engine::Direct => Some(sfn),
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

    pub fn on_event(self, observer: impl Fn(&Event) + 'static) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    pub(crate) fn notify(&self, event: Event) {
        (self.observer)(&event);
    }

    /// A name for an execution or a change, which no other has.
    pub fn new_name(&self, stem: impl std::fmt::Display) -> String {
        format!("{stem:.56}-{}-{:06x}", self.now().strftime("%Y%m%d-%H%M%S"), fastrand::u32(..1 << 24))
    }

    pub fn not_installed(&self, what: &str) -> Error {
        let message = format!("{what} is not installed in account {} in {}", self.place.account, self.place.region);
        Error::new(message, format!("Run `{}`. Or: {OTHER_ENGINES}", self.command("install")))
            .of_kind(ErrorKind::NotInstalled)
    }

    /// What was read from the ledger. Without an installation, a missing table only means no changes yet.
    pub fn or_empty<T: Default>(&self, read: Result<T, stepback_model::error::Error>) -> Result<T> {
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
                Err(error) => Err(Error::new(error.to_string(), "Try again")),
            },
            Executions::Cloud(sfn) => {
                match sfn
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
    pub async fn events_after(&self, arn: &str, seen: u64) -> Result<Vec<stepback_engine::Event>> {
        match &self.executions {
            Executions::Local(runner) => {
                let run =
                    runner.run(arn).ok_or_else(|| Error::new(format!("`{arn}` does not run here"), "Try again"))?;
                Ok(run.events_after(seen as usize).await)
            }
            Executions::Cloud(sfn) => history::events_after(sfn, arn, seen).await.map_err(|error| {
                let hint = format!("The change may still be running: `{}` shows it", self.command("list"));
                Error::new(format!("Lost sight of execution `{arn}`"), hint).detail(error)
            }),
        }
    }

    pub fn console_url(&self, arn: &str) -> Option<String> {
        matches!(self.executions, Executions::Cloud(_)).then(|| history::console_url(&self.place, arn))
    }
}

/// The CLI's own calls are all safe to repeat.
fn patient(config: &SdkConfig) -> SdkConfig {
    config.to_builder().retry_config(RetryConfig::standard().with_max_attempts(6)).build()
}

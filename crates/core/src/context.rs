//! What a function runs with, on Lambda and on a laptop alike.

use std::any::Any;
use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{AppName, BehaviorVersion, ConfigLoader, SdkConfig};
use stepback_ledger::Ledger;
use stepback_model::ids::WorkflowName;
use stepback_model::report::Engine;
use stepback_model::tags::ManagedTags;
use stepback_model::time::Timestamp;

use crate::workflows::Workflows;

/// Well inside any function's time-out, so that a silent call is reported by the function itself.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// Goes into the user agent of every call, and so into CloudTrail.
pub const APP_NAME: &str = "stepback";

#[derive(Clone, Debug)]
pub struct Settings {
    pub engine: Engine,
    pub prefix: String,
    pub managed_tags: ManagedTags,
    /// The workflows that always need approval.
    pub approval_for: Vec<WorkflowName>,
}

impl Settings {
    pub fn new(engine: Engine, prefix: &str) -> Self {
        let managed = std::env::var("STEPBACK_MANAGED_TAGS").unwrap_or_else(|_| ManagedTags::DEFAULT.to_owned());
        let demanded =
            std::env::var("STEPBACK_APPROVAL_WORKFLOWS").ok().filter(|_| engine != Engine::Direct).unwrap_or_default();
        let names = demanded.split(',').map(str::trim).filter(|name| !name.is_empty());
        let approval_for = names.map(WorkflowName::from).collect();
        Self { engine, prefix: prefix.to_owned(), managed_tags: ManagedTags::parse(&managed), approval_for }
    }
}

/// Pinned, since a later one may alter time-outs and retries.
pub fn behavior_version() -> BehaviorVersion {
    BehaviorVersion::v2026_12_14()
}

/// The SDK's usual sources of settings.
pub fn sdk_defaults() -> ConfigLoader {
    aws_config::defaults(behavior_version())
}

/// What a function runs with.
pub struct Context {
    pub workflows: &'static Workflows,
    pub settings: Settings,
    pub ledger: Ledger,
    config: SdkConfig,
    clients: RefCell<Vec<Box<dyn Any>>>,
}

impl Context {
    pub fn new(config: &SdkConfig, settings: Settings, workflows: &'static Workflows) -> Self {
        // The SDK would repeat a create whose reply was lost. Retrying is the state machine's job.
        let timeouts = TimeoutConfig::builder().operation_timeout(CALL_TIMEOUT).build();
        let mut config = config.to_builder().retry_config(RetryConfig::disabled()).timeout_config(timeouts);
        config.set_app_name(AppName::new(APP_NAME).ok());
        let config = config.build();
        let ledger = Ledger::new(&config, &settings.prefix);
        Self { workflows, settings, ledger, config, clients: RefCell::default() }
    }

    pub fn config(&self) -> &SdkConfig {
        &self.config
    }

    /// Whether the installation makes every change of this workflow wait for approval.
    pub fn demands_approval(&self, workflow: &WorkflowName) -> bool {
        // Nobody can tell which workflow a misspelt name means, so then all of them wait.
        let is_misspelt = |name: &WorkflowName| self.workflows.get(name.as_str()).is_none();
        self.settings.approval_for.iter().any(|name| name == workflow || is_misspelt(name))
    }

    /// A command line that reaches this same engine and installation, for a hint.
    pub fn command(&self, words: impl std::fmt::Display, region: &str) -> String {
        self.settings.engine.command(self.workflows.program, &words.to_string(), region, &self.settings.prefix)
    }

    /// An SDK client, built on first use.
    pub fn client<T: Any + Clone>(&self, build: fn(&SdkConfig) -> T) -> T {
        let mut clients = self.clients.borrow_mut();
        clients.iter().find_map(|client| client.downcast_ref().cloned()).unwrap_or_else(|| {
            let client = build(&self.config);
            clients.push(Box::new(client.clone()));
            client
        })
    }

    /// The time by the SDK's clock, which the sandbox replaces.
    pub fn now(&self) -> Timestamp {
        let now = Timestamp::try_from(self.config.time_source().map_or_else(SystemTime::now, |source| source.now()));
        now.and_then(|now| Timestamp::from_millisecond(now.as_millisecond())).unwrap_or(Timestamp::UNIX_EPOCH)
    }
}

//! Puts the sandbox where the SDK's HTTP client would be.

use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::http::StatusCode;
use jiff::Timestamp;
use stepback_checks::{Network, ScriptedAnswer};
use stepback_model::place::Place;
use stepback_model::request::Probe;
use stepback_sandbox::resources::Resources;
use stepback_sandbox::{
    Account, Caller, Conditions, HTTP_CHECK, HttpAnswer, Reply, Request, Sandbox, Services, TCP_CHECK,
};

use crate::clock::Clock;

/// How long a request takes to reach AWS, and how long its reply takes to come back.
const ONE_WAY: Duration = Duration::from_millis(20);

tokio::task_local! {
    /// The function that is running. Calls from anywhere else are an administrator's.
    pub static CALLER: Caller;
    /// Answers that function's calls of `StartExecution`, since the sandbox runs no state machines.
    pub static START_EXECUTION: StartExecution;
}

/// Takes the body of a request.
pub type StartExecution = Box<dyn Fn(&[u8]) -> Reply>;

fn caller() -> Caller {
    CALLER.try_with(Caller::clone).unwrap_or_else(|_| Caller { role: "administrator".into(), ..Caller::default() })
}

/// A sandbox with a clock.
#[derive(Clone)]
pub struct Simulation {
    sandbox: Arc<Mutex<Sandbox>>,
    clock: Clock,
    pub(crate) seed: u64,
}

impl Simulation {
    /// Simulates the built-in services. The clock starts where the account's has stopped.
    pub fn new(account: Account, conditions: Conditions) -> Self {
        Self::with_services(account, conditions, Services::default())
    }

    /// Simulates these services besides the built-in ones.
    pub fn with_services(account: Account, conditions: Conditions, services: Services) -> Self {
        let (clock, seed) = (Clock::starting_at(account.clock), conditions.seed);
        Self { sandbox: Arc::new(Mutex::new(Sandbox::new(account, conditions).with_services(services))), clock, seed }
    }

    pub fn now(&self) -> Timestamp {
        self.clock.time()
    }

    pub fn sandbox(&self) -> MutexGuard<'_, Sandbox> {
        self.sandbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn with_account<T>(&self, work: impl FnOnce(&mut Account) -> T) -> T {
        work(self.sandbox().account(self.now()))
    }

    pub fn resources(&self) -> Arc<Resources> {
        self.with_account(|account| account.resources.clone())
    }

    /// Alters resources as somebody else would.
    pub fn edit(&self, edit: impl FnOnce(&mut Resources)) {
        self.sandbox().edit(self.now(), edit);
    }

    pub(crate) fn place(&self, prefix: &str) -> Place {
        let (account, region) = self.with_account(|account| (account.id.clone(), account.region.clone()));
        Place { partition: "aws".into(), account, region, prefix: prefix.to_owned() }
    }

    /// Answers one HTTP request. It returns `None` when a fault loses the reply.
    pub(crate) fn answer(&self, request: &Request) -> Option<Reply> {
        let reply = self.sandbox().answer(self.now(), &caller(), request);
        // The sandbox checks faults and permissions for `StartExecution`, but the runner must carry it out.
        let is_admitted = reply.as_ref().is_none_or(|reply| reply.status == 200);
        let is_start = request.target.as_deref() == Some("AWSStepFunctions.StartExecution");
        if is_admitted && is_start && !self.sandbox().runs_machine_of(request) {
            let unserved =
                || Reply::json_error(400, "UnknownOperationException", "Only a function can start an execution here.");
            let started = START_EXECUTION.try_with(|start| start(&request.body)).unwrap_or_else(|_| unserved());
            return reply.and(Some(started));
        }
        reply
    }

    /// Stands in for the network, so that no `http` or `tcp` check leaves the process.
    pub(crate) fn network(&self) -> Network {
        let simulation = self.clone();
        Network::Scripted(Rc::new(move |probe: &Probe| {
            let action = if matches!(probe, Probe::Http(_)) { HTTP_CHECK } else { TCP_CHECK };
            match simulation.sandbox().connect(simulation.now(), &caller(), action, probe.target()) {
                Ok(None) => ScriptedAnswer::Healthy,
                Ok(Some(HttpAnswer { status, body })) => ScriptedAnswer::Http { status, body },
                Err(why) => ScriptedAnswer::Unreachable(why),
            }
        }))
    }

    /// The settings for an SDK client that talks to this sandbox. They ignore the environment, and no call leaves the process.
    pub fn sdk_config(&self) -> SdkConfig {
        let connector = SharedHttpConnector::new(self.clone());
        SdkConfig::builder()
            .behavior_version(stepback_core::behavior_version())
            .region(Region::new(self.place("").region))
            .endpoint_url("http://127.0.0.1")
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
                "sandbox", "sandbox", None, None, "sandbox",
            )))
            .http_client(http_client_fn(move |_, _| connector.clone()))
            // Nothing in this process can stall or expire, and watching for that takes time on every call.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .identity_cache(IdentityCache::no_cache())
            .time_source(self.clock)
            .sleep_impl(TokioSleep::new())
            .build()
    }
}

impl std::fmt::Debug for Simulation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Simulation").field("seed", &self.seed).finish_non_exhaustive()
    }
}

impl HttpConnector for Simulation {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let after_scheme = request.uri().split_once("://").map_or("", |(_, rest)| rest);
        let location = after_scheme.find('/').map_or("", |start| &after_scheme[start..]);
        let (path, query) = location.split_once('?').unwrap_or((location, ""));
        let request = Request {
            method: request.method().to_owned(),
            path: path.to_owned(),
            query: query.to_owned(),
            target: request.headers().get("x-amz-target").map(str::to_owned),
            body: request.body().bytes().unwrap_or_default().to_vec(),
        };
        let simulation = self.clone();
        HttpConnectorFuture::new(async move {
            tokio::time::sleep(ONE_WAY).await;
            let reply = simulation.answer(&request);
            tokio::time::sleep(ONE_WAY + reply.as_ref().map_or(Duration::ZERO, |reply| reply.delay)).await;
            let reply = reply.ok_or_else(|| ConnectorError::io("connection reset by peer".into()))?;
            let status =
                StatusCode::try_from(reply.status).map_err(|error| ConnectorError::other(error.into(), None))?;
            let mut response = HttpResponse::new(status, reply.body.into());
            response.headers_mut().insert("content-type", reply.content_type);
            if reply.is_function_error {
                response.headers_mut().insert("x-amz-function-error", "Unhandled");
            }
            Ok(response)
        })
    }
}

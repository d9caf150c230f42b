//! Replies that were recorded from AWS, read by the product through the real SDK.
//!
//! The recordings are not part of this repository. `STEPBACK_RECORDINGS` names their folder.

mod expected;
mod readers;
mod wire;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use stepback_core::{Context, Settings};
use stepback_local::{Simulation, Time, block_on};
use stepback_model::report::Engine;

use crate::stage::{lagging, sample_account, workflows};

pub fn folder() -> PathBuf {
    let named = std::env::var("STEPBACK_RECORDINGS").expect("STEPBACK_RECORDINGS names the folder of the recordings");
    // Tests run in their own package, and a relative path starts at the root of the workspace.
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(named)
}

/// Gives the status and the body of the reply to a request.
type Answer = dyn Fn(&HttpRequest) -> (u16, String) + Send + Sync;

struct Canned(Arc<Answer>);

impl std::fmt::Debug for Canned {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Canned")
    }
}

impl HttpConnector for Canned {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let (status, body) = self.0(&request);
        HttpConnectorFuture::ready(Ok(HttpResponse::new(status.try_into().unwrap(), body.into())))
    }
}

/// Runs `work` with SDK clients whose every request is answered by `answer`.
pub fn answered<T>(
    answer: impl Fn(&HttpRequest) -> (u16, String) + Send + Sync + 'static,
    work: impl AsyncFnOnce(&Context) -> T,
) -> T {
    let connector = SharedHttpConnector::new(Canned(Arc::new(answer)));
    let run = async {
        let config = Simulation::new(sample_account(), lagging(0)).sdk_config().into_builder();
        let config = config.http_client(http_client_fn(move |_, _| connector.clone())).build();
        work(&Context::new(&config, Settings::new(Engine::Direct, "stepback"), workflows())).await
    };
    block_on(Time::Simulated, Box::pin(run)).unwrap()
}

#[test]
#[ignore = "needs the recordings"]
fn every_recorded_reply_has_its_expected_values() {
    let files = std::fs::read_dir(folder().join("placebo")).unwrap();
    let files: BTreeSet<String> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    assert_eq!(files, expected::FILES.iter().map(|(name, _)| format!("{name}.json")).collect());
}

#[test]
#[ignore = "needs the recordings"]
fn every_recorded_reply_is_read_correctly() {
    let misread = expected::FILES.iter().filter_map(|(name, expected)| {
        let read = readers::read(name);
        (read != *expected).then(|| format!("{name}\n  read {read:#?}\n  expected {expected:#?}\n"))
    });
    let misread: String = misread.collect();
    assert!(misread.is_empty(), "{misread}");
}

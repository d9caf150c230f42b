//! Declares a function once, for its Lambda, its role, the state machines and local dispatch.

use futures::future::LocalBoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::time::Seconds;
use tracing::Instrument;

use crate::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LedgerAccess {
    None,
    Read,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub name: &'static str,
    pub summary: &'static str,
    pub timeout: Seconds,
    /// The one IAM action with which it alters the account.
    pub writes: Option<&'static str>,
    /// Whether it may delete what stepback did not create.
    pub reaches_foreign: bool,
    /// Its other IAM actions, apart from those on the ledger.
    pub needs: &'static [&'static [&'static str]],
    pub ledger: LedgerAccess,
}

impl Spec {
    /// No function runs longer, so recovery waits this long for the last one to end.
    pub const LONGEST_TIMEOUT: Seconds = Seconds(60);

    pub const fn new(name: &'static str, summary: &'static str) -> Self {
        Self {
            name,
            summary,
            timeout: Seconds(30),
            writes: None,
            reaches_foreign: false,
            needs: &[],
            ledger: LedgerAccess::Read,
        }
    }

    /// Every write is entered in the journal, so this includes writing to the ledger.
    pub const fn writes(self, action: &'static str) -> Self {
        Self { writes: Some(action), ledger: LedgerAccess::Write, ..self }
    }

    pub const fn whoever_made_it(self) -> Self {
        Self { reaches_foreign: true, ..self }
    }

    pub const fn needs(self, needs: &'static [&'static [&'static str]]) -> Self {
        Self { needs, ..self }
    }

    pub const fn ledger(self, ledger: LedgerAccess) -> Self {
        Self { ledger, ..self }
    }

    pub const fn slow(self) -> Self {
        Self { timeout: Self::LONGEST_TIMEOUT, ..self }
    }

    /// Every IAM action that it may use.
    pub fn permissions(&self) -> std::collections::BTreeSet<&'static str> {
        let ledger: &[&str] = match self.ledger {
            LedgerAccess::None => &[],
            LedgerAccess::Read => &["dynamodb:GetItem", "dynamodb:Query"],
            LedgerAccess::Write => &["dynamodb:GetItem", "dynamodb:Query", "dynamodb:PutItem", "dynamodb:DeleteItem"],
        };
        self.needs.iter().copied().flatten().chain(ledger).copied().chain(self.writes).collect()
    }
}

/// One function. It may be run again with the same input at any time, and never waits: where it
/// would, it fails with `NotReady` and the state machine tries again.
pub trait Action {
    const SPEC: Spec;
    type Input: DeserializeOwned;
    type Output: Serialize;

    fn run(cx: &Context, input: Self::Input) -> impl Future<Output = Result<Self::Output>>;
}

/// An [`Action`] that takes and gives JSON.
#[derive(Clone, Copy)]
pub struct Function {
    pub spec: Spec,
    run: for<'a> fn(&'a Context, Value) -> LocalBoxFuture<'a, Result<Value>>,
}

impl Function {
    pub const fn of<A: Action + 'static>() -> Self {
        Self { spec: A::SPEC, run: run_json::<A> }
    }

    pub async fn call(&self, cx: &Context, payload: Value) -> Result<Value> {
        let change = ["/change/id", "/event/id", "/input/id", "/execution_name"]
            .iter()
            .find_map(|path| payload.pointer(path)?.as_str());
        let step = payload.pointer("/job/key").and_then(Value::as_str);
        let span = tracing::info_span!("action", action = self.spec.name, change, step);
        let result = (self.run)(cx, payload).instrument(span.clone()).await;
        span.in_scope(|| match &result {
            Ok(_) => tracing::info!("succeeded"),
            Err(error) => tracing::warn!(kind = %error.kind, code = error.code, "{}", error.message),
        });
        result
    }
}

fn run_json<A: Action + 'static>(cx: &Context, payload: Value) -> LocalBoxFuture<'_, Result<Value>> {
    Box::pin(async move {
        let input = serde_json::from_value(payload).map_err(|error| {
            Error::new(Kind::Failed, "InvalidPayload", format!("`{}` cannot read its input: {error}", A::SPEC.name))
                .hint("Check that the state machines and the functions are of one version")
        })?;
        Ok(json!(A::run(cx, input).await?))
    })
}

/// Lambda's `errorType` and `errorMessage`. The message is the whole error as JSON.
pub fn error_payload(error: &Error) -> (String, String) {
    (error.kind.to_string(), json!(error).to_string())
}

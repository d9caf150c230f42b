//! Declares a function once, for its Lambda, its role, the state machines and local dispatch.

use std::collections::BTreeSet;

use futures::future::LocalBoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stepback_model::error::{Error, Kind, Result};
use stepback_model::time::Seconds;
use tracing::Instrument;

use crate::{Context, Permission, Resources, Scope};

/// What a function may do in the installation's ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LedgerAccess {
    None,
    Read,
    Write,
}

/// A function's name, time-out and permissions. Its role allows what is declared here, and nothing else.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// Unique in an installation, in PascalCase.
    pub name: &'static str,
    /// One sentence without its full stop, such as "Deletes a subnet".
    pub summary: &'static str,
    /// How long one call may run.
    pub timeout: Seconds,
    /// The one IAM action with which it alters the account.
    pub writes: Option<&'static str>,
    /// Where that action is allowed.
    pub write_scopes: &'static [Scope],
    /// Its other permissions, apart from those on the ledger.
    pub needs: &'static [Permission],
    /// Its permissions on the ledger.
    pub ledger: LedgerAccess,
}

impl Spec {
    /// No function runs longer, so recovery waits this long for the last one to end.
    pub const LONGEST_TIMEOUT: Seconds = Seconds(60);

    /// A function that may read the ledger, and do nothing else.
    pub const fn new(name: &'static str, summary: &'static str) -> Self {
        Self {
            name,
            summary,
            timeout: Seconds(30),
            writes: None,
            write_scopes: &[],
            needs: &[],
            ledger: LedgerAccess::Read,
        }
    }

    /// Allows its one kind of write. Every write is entered in the journal, so it may also write to the ledger.
    pub const fn writes(self, action: &'static str, scopes: &'static [Scope]) -> Self {
        Self { writes: Some(action), write_scopes: scopes, ledger: LedgerAccess::Write, ..self }
    }

    /// Allows its reads, and whatever else AWS checks when it writes.
    pub const fn needs(self, needs: &'static [Permission]) -> Self {
        Self { needs, ..self }
    }

    /// Sets its permissions on the ledger.
    pub const fn ledger(self, ledger: LedgerAccess) -> Self {
        Self { ledger, ..self }
    }

    /// Gives it the longest time-out.
    pub const fn slow(self) -> Self {
        Self { timeout: Self::LONGEST_TIMEOUT, ..self }
    }

    /// Every IAM action that it may use, once for each scope in which it may.
    pub fn grants(&self) -> Vec<(&'static str, Scope)> {
        let ledger = Scope::new(Resources::Ledger).allows(match self.ledger {
            LedgerAccess::None => &[],
            LedgerAccess::Read => &["dynamodb:GetItem", "dynamodb:Query"],
            LedgerAccess::Write => &["dynamodb:GetItem", "dynamodb:Query", "dynamodb:PutItem", "dynamodb:DeleteItem"],
        });
        let writes = self.writes.iter().flat_map(|action| self.write_scopes.iter().map(|scope| (*action, *scope)));
        let others = self.needs.iter().chain([&ledger]);
        writes.chain(others.flat_map(|need| need.actions.iter().map(|action| (*action, need.scope)))).collect()
    }

    /// Every IAM action that it may use.
    pub fn permissions(&self) -> BTreeSet<&'static str> {
        self.grants().into_iter().map(|(action, _)| action).collect()
    }

    /// The name by which a state machine's definition refers to it, as `${…}`. Deployment substitutes its real name.
    pub fn placeholder(&self) -> String {
        format!("{}Function", self.name)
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

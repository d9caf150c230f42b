//! The trait that every function implements. Its Lambda, its role and its states all come from that.

use futures::future::LocalBoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stepback_model::error::{Error, Result};
use tracing::Instrument;

use crate::context::Context;
use crate::read_back::ReadBack;
use crate::spec::{LedgerAccess, Spec};

/// One function. It may be run again with the same input at any time, and never waits: where it
/// would, it fails with `NotReady` and the state machine tries again.
pub trait Action {
    const SPEC: Spec;
    /// Set by a function that reads for a workflow, so that `stepback check` can read the same properties.
    const READ_BACK: Option<ReadBack> = None;
    type Input: DeserializeOwned;
    type Output: Serialize;

    fn run(cx: &Context, input: Self::Input) -> impl Future<Output = Result<Self::Output>>;
}

/// An [`Action`] that takes and gives JSON.
#[derive(Clone, Copy)]
pub struct Function {
    pub spec: Spec,
    pub read_back: Option<ReadBack>,
    run: for<'a> fn(&'a Context, Value) -> LocalBoxFuture<'a, Result<Value>>,
}

impl Function {
    pub const fn of<A: Action + 'static>() -> Self {
        Self { spec: A::SPEC, read_back: A::READ_BACK, run: run_json::<A> }
    }

    /// The same code as another function, whose role may only read the ledger. The state machine `plan` calls such
    /// a copy in place of the function, if the copy has the function's name and then [`Spec::READ_ONLY`].
    pub const fn read_only(self, name: &'static str) -> Self {
        Self { spec: Spec { name, ledger: LedgerAccess::Read, ..self.spec }, ..self }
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
        let unreadable = |error| Error::unreadable(format_args!("The input of `{}`", A::SPEC.name), error);
        let input = serde_json::from_value(payload).map_err(unreadable)?;
        Ok(json!(A::run(cx, input).await?))
    })
}

/// Lambda's `errorType` and `errorMessage`. The message is the whole error as JSON.
pub fn error_payload(error: &Error) -> (String, String) {
    (error.kind.to_string(), json!(error).to_string())
}

/// Declares the files of a service's actions, with one line for each: its module, and the actions in it.
///
/// It makes all that those files export public here, and lists the actions in the constant `ACTIONS`.
#[macro_export]
macro_rules! actions {
    ($($module:ident::{$($action:ty),* $(,)?},)+) => {
        $(mod $module;)+
        $(pub use $module::*;)+

        /// Every action of this service.
        pub const ACTIONS: &[$crate::Function] = &[$($($crate::Function::of::<$action>(),)*)+];
    };
}

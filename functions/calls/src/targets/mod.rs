//! The three kinds of target behind one set of calls: prepare, start, look and stop.

pub mod automation;
pub mod function;
mod machine;
mod run;

use serde_json::{Value, json};
use stepback_core::{Context, Permission};
use stepback_model::change::Change;
use stepback_model::error::Result;
use stepback_model::time::Seconds;

pub use self::machine::{EXECUTIONS, execution_arn};
pub use self::run::Run;
use crate::callable::{self, CALLABLE_TARGETS};
use crate::event::{Event, Input};
use crate::target::{Address, Target};

pub const READ_TARGETS: Permission = CALLABLE_TARGETS.scope().allows(&[
    "lambda:GetFunctionConfiguration",
    "states:DescribeStateMachine",
    "ssm:GetDocument",
]);

/// What AWS says of a target.
pub enum Description {
    Function {
        timeout: Seconds,
    },
    StateMachine,
    /// The document's content.
    Automation(Value),
}

/// A target that exists, and that may be called with the step's input.
pub struct Prepared {
    address: Address,
    pub description: Description,
}

/// Reads a target. It does not ask whether an installation may call it.
pub async fn describe(cx: &Context, target: &Target, account: &str, region: &str) -> Result<Description> {
    let address = &target.address(account, region)?;
    Ok(match target {
        Target::Function(_) => Description::Function { timeout: function::timeout(cx, target, address).await? },
        Target::StateMachine(_) => machine::check(cx, target, address).await.map(|()| Description::StateMachine)?,
        Target::Automation(_) => Description::Automation(automation::content(cx, target, address, account).await?),
    })
}

/// Applies every rule to a call. It only reads.
pub async fn prepare(
    cx: &Context,
    change: &Change,
    target: &Target,
    input: &Input,
    inherits_input: bool,
) -> Result<Prepared> {
    let address = callable::address(cx, change, target)?;
    let description = describe(cx, target, &change.account, &change.region).await?;
    if let Description::Automation(content) = &description {
        automation::check(cx, change, target, content, input, inherits_input)?;
    }
    Ok(Prepared { address, description })
}

/// Sends the call. A function has ended when this returns, unless it takes longer than `patience`. The others have
/// only begun, and the same `token` gives the same run again.
pub async fn start(
    cx: &Context,
    change: &Change,
    Prepared { address, description }: &Prepared,
    event: &Event<'_>,
    token: &str,
    patience: Seconds,
) -> Result<Run> {
    Ok(match description {
        Description::Function { .. } => match function::send(cx, address, &json!(event), patience).await? {
            Ok(reply) => Run::Succeeded(reply),
            Err(why) => Run::Failed { why, quiet_at: cx.now() },
        },
        Description::StateMachine => Run::Running(machine::start(cx, address, event, token).await?),
        Description::Automation(content) => {
            Run::Running(automation::start(cx, address, &change.account, content, event, token).await?)
        }
    })
}

/// How the execution `id` of a state machine or an Automation stands. It gives `None` if AWS does not know it.
pub async fn look(cx: &Context, target: &Target, id: &str) -> Result<Option<Run>> {
    if matches!(target, Target::Automation(_)) { automation::look(cx, id).await } else { machine::look(cx, id).await }
}

/// Asks such an execution to stop.
pub async fn stop(cx: &Context, target: &Target, id: &str) -> Result<()> {
    if matches!(target, Target::Automation(_)) { automation::stop(cx, id).await } else { machine::stop(cx, id).await }
}

//! What the actions share for making calls to EC2, and for understanding the answers.

use std::fmt::Display;

use stepback_core::Context;
use stepback_model::error::{Error, Kind, Result};

pub fn ec2(cx: &Context) -> aws_sdk_ec2::Client {
    cx.client(aws_sdk_ec2::Client::new)
}

/// Turns errors with these codes into `NotReady`, so that the action looks again later.
pub fn not_ready_on(codes: &'static [&'static str]) -> impl Fn(Error) -> Error {
    move |error| if codes.contains(&error.code.as_str()) { error.into_kind(Kind::NotReady) } else { error }
}

/// The id in the reply to a create. A reply without one leaves open whether something was created.
pub fn required_id(id: Option<&str>) -> Result<&str> {
    stepback_aws::present(id).ok_or_else(|| {
        Error::new(Kind::OutcomeUnknown, "IncompleteReply", "AWS answered without the new resource's id")
    })
}

/// The error for something that this change has created, and that EC2 may not know yet.
pub fn unreadable(code: &str, what: &str, id: impl Display) -> Error {
    Error::new(Kind::NotFound, code, format!("The new {what} `{id}` cannot be read"))
}

/// Adjusts the error of the call at `index` among those of one write. After the first, the write has had some effect.
pub fn partly_done(index: usize) -> impl Fn(Error) -> Error {
    move |error| if index > 0 { error.into_kind(Kind::OutcomeUnknown) } else { error }
}

/// Declares one action for each of the calls that an op can turn into, so that each role may make only one of them.
/// They all run the functions `look` and `send` of the file that uses this macro.
macro_rules! action_per_call {
    ($op:ty => $call:ty { $($(#[$doc:meta])* $name:ident = $spec:expr;)+ }) => {$(
        $(#[$doc])*
        pub struct $name;

        impl stepback_core::Write for $name {
            const SPEC: Spec = $spec;
            type Op = $op;
            type Call = $call;

            async fn look(attempt: &Attempt<'_>, op: &$op) -> Result<Look<$call>> {
                look(attempt, op).await
            }

            async fn send(attempt: &Attempt<'_>, op: &$op, call: $call, _: &mut stepback_core::Written) -> Result<()> {
                send(attempt, op, call).await
            }
        }
    )+};
}

pub(crate) use action_per_call;

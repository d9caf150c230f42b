//! EC2's client, and what the answers to its calls mean.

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

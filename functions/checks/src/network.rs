//! The checks `http` and `tcp`, on the real network or on a simulated one.

use std::rc::Rc;

use stepback_core::Context;
use stepback_model::destination::{Destination, Loopback, parse_url};
use stepback_model::error::{Error, Result};
use stepback_model::request::{Check, Probe};
use stepback_model::time::Seconds;
use tokio::time::timeout;

use crate::connect::connect;
use crate::finding::Finding;
use crate::http::{self, Answer};

/// What a simulated server does with one try.
pub enum ScriptedAnswer {
    /// It does whatever the check wants.
    Healthy,
    Http {
        status: u16,
        body: String,
    },
    /// There is no connection, for this reason.
    Unreachable(String),
}

/// What `http` and `tcp` checks talk to. A simulation gives its own to the functions' [`Context`].
#[derive(Clone)]
pub enum Network {
    Real,
    Scripted(Rc<dyn Fn(&Probe) -> ScriptedAnswer>),
}

/// Tries an `http` or `tcp` check once.
pub async fn try_once(cx: &Context, check: &Check, limit: Seconds) -> Result<Finding> {
    let mut answer = Answer::default();
    let reached = match cx.client(|_| Network::Real) {
        Network::Real => {
            let reaching = reach(check, cx.settings.loopback(), &mut answer);
            timeout(limit.duration(), reaching)
                .await
                .unwrap_or_else(|_| Ok(Err(format!("it did not answer in {limit}"))))?
        }
        Network::Scripted(script) => match script(&check.probe) {
            ScriptedAnswer::Healthy => Ok(()),
            ScriptedAnswer::Unreachable(why) => Err(why),
            ScriptedAnswer::Http { status, body } => {
                (answer.status, answer.body) = (Some(status), body.into());
                Ok(())
            }
        },
    };
    Ok(answer.judge(check).unwrap_or(reached))
}

async fn reach(check: &Check, loopback: Loopback, answer: &mut Answer) -> Result<Finding> {
    let unreadable = |fix: String| Error::unreadable("The check", fix);
    match &check.probe {
        Probe::Http(url) => http::get(check, parse_url(url).map_err(unreadable)?.0, loopback, answer).await,
        other => Ok(connect(&Destination::parse(other.target()).map_err(unreadable)?, loopback).await?.map(drop)),
    }
}

//! The retriers. Each has a cap and a last attempt, so that every wait ends.

use serde_json::{Value, json};

/// How often something that is `NotReady` is looked at.
#[derive(Clone, Copy)]
pub enum Pace {
    /// For 11 minutes, which covers the longest `settle` twice.
    Read,
    /// The same with fewer tries, for a change that will wait far longer for Route 53.
    BeforeDns,
    /// For 30 minutes. A gateway takes a minute or two to come or go, so the pause grows only after that.
    Gateway,
    /// For 11 minutes. Route 53 takes up to one to be in sync.
    Dns,
    /// For an hour. Batch mostly takes under a minute, but up to 30 to replace instances.
    Batch,
    /// For three hours. A stack's update mostly takes minutes.
    Stack,
}

const UNANSWERED: [&str; 8] = [
    "OutcomeUnknown",
    "Sandbox.Timedout",
    "Runtime.ExitError",
    "Lambda.Unknown",
    "Lambda.ServiceException",
    "Lambda.AWSLambdaException",
    "Lambda.SdkClientException",
    "Lambda.ClientExecutionTimeoutException",
];

const CROWDED: [&str; 3] = ["Throttled", "Busy", "Lambda.TooManyRequestsException"];

fn retrier(errors: &[&str], interval: u32, rate: f64, cap: u32, attempts: u32) -> Value {
    let rate = if rate.fract() == 0.0 { json!(rate as u32) } else { json!(rate) };
    json!({ "ErrorEquals": errors, "IntervalSeconds": interval, "BackoffRate": rate, "MaxDelaySeconds": cap, "MaxAttempts": attempts })
}

fn jittered(mut retrier: Value) -> Value {
    retrier["JitterStrategy"] = json!("FULL");
    retrier
}

/// For five minutes, as EC2 may take that long to know a new id.
pub fn not_found() -> Value {
    retrier(&["NotFound"], 1, 2.0, 20, 19)
}

pub fn not_ready(pace: Pace) -> Value {
    match pace {
        Pace::Read => retrier(&["NotReady"], 1, 1.3, 8, 88),
        Pace::BeforeDns => retrier(&["NotReady"], 3, 1.5, 8, 84),
        Pace::Gateway => retrier(&["NotReady"], 5, 1.005, 15, 214),
        Pace::Batch => retrier(&["NotReady"], 3, 1.05, 60, 106),
        Pace::Stack => retrier(&["NotReady"], 3, 1.15, 30, 380),
        Pace::Dns => retrier(&["NotReady"], 10, 1.4, 20, 35),
    }
}

/// Briefly, since freed capacity also lags.
pub fn quota() -> Value {
    retrier(&["QuotaExceeded"], 5, 2.0, 10, 2)
}

/// For hours. The function itself gives up at the change's deadline.
pub fn locked() -> Value {
    jittered(retrier(&["Busy"], 2, 1.5, 20, 3000))
}

/// For over half an hour, after which the function itself gives up.
pub fn first_result() -> Value {
    retrier(&["NotReady"], 2, 1.5, 20, 100)
}

pub fn crowded() -> Value {
    jittered(retrier(&CROWDED, 1, 2.0, 30, 20))
}

/// For six minutes. Lambda puts a function to sleep when it has been idle for weeks, and takes up to two to wake it.
pub fn waking() -> Value {
    let errors = [
        "Lambda.CodeArtifactUserPendingException",
        "Lambda.ResourceNotReadyException",
        "Lambda.ResourceConflictException",
        "Lambda.ENINotReadyException",
    ];
    retrier(&errors, 5, 1.5, 20, 20)
}

/// For twenty minutes, so that a state which decides how a change goes on outlasts an outage of the ledger or Lambda.
pub fn through_outage() -> Vec<Value> {
    let unanswered = [&UNANSWERED[..], &["States.Timeout"]].concat();
    vec![jittered(retrier(&CROWDED, 1, 2.0, 30, 90)), retrier(&unanswered, 1, 2.0, 30, 44)]
}

pub fn never(error: &str) -> Value {
    json!({ "ErrorEquals": [error], "MaxAttempts": 0 })
}

/// The function may or may not have done its work. Running it again is safe.
pub fn unanswered() -> Value {
    retrier(&[&UNANSWERED[..1], &["States.Timeout"], &UNANSWERED[1..]].concat(), 1, 2.0, 20, 6)
}

/// The same for a task whose time-out is a person's deadline.
pub fn unanswered_by_lambda() -> Value {
    retrier(&UNANSWERED, 1, 2.0, 20, 6)
}

/// For the states without which a change cannot end: anything but being fenced off.
pub fn persistently() -> Vec<Value> {
    [vec![never("Fenced")], through_outage(), vec![retrier(&["States.ALL"], 1, 2.0, 30, 8)]].concat()
}

/// For an answer that has a deadline: every five seconds, and in an outage for twenty minutes.
pub fn urgently() -> Vec<Value> {
    vec![
        retrier(&[&CROWDED[..], &UNANSWERED, &["States.Timeout"]].concat(), 1, 1.5, 5, 245),
        retrier(&["States.ALL"], 1, 1.5, 5, 30),
    ]
}

pub fn briefly() -> Value {
    retrier(&["States.ALL"], 1, 2.0, 8, 4)
}

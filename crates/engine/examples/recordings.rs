//! Checks the engine against executions recorded from AWS Step Functions.
//!
//! `cargo run --example recordings -- path/to/cases.json`

use std::cell::RefCell;
use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use stepback_engine::{Definition, Event, Execution, Host, Start, Thrown};

#[derive(Deserialize)]
struct Case {
    name: String,
    definition: Value,
    input: Value,
    status: String,
    error: Option<String>,
    output: Value,
    event_types: Vec<String>,
}

/// Never waits, and has functions that answer with their input.
#[derive(Default)]
struct Echo {
    event_types: RefCell<Vec<String>>,
}

impl Host for Echo {
    fn now(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }

    fn random(&self) -> f64 {
        0.5
    }

    async fn sleep(&self, _: Duration) {}

    async fn time_out(&self, _: Duration) {
        std::future::pending().await
    }

    async fn invoke(&self, _: &str, payload: Value) -> Result<Value, Thrown> {
        Ok(payload)
    }

    async fn start_execution(&self, _: Value) -> Result<Value, Thrown> {
        Err(Thrown::new("StepFunctions.StateMachineDoesNotExistException", ""))
    }

    fn record(&self, event: Event) {
        self.event_types.borrow_mut().push(event.kind);
    }
}

fn differences(case: &Case) -> Result<Vec<String>, Box<dyn Error>> {
    let definition = Definition::parse(&case.definition.to_string())?;
    let host = Echo::default();
    let start = Start {
        state_machine_arn: "arn:aws:states:us-east-1:111111111111:stateMachine:recording".into(),
        execution_arn: "arn:aws:states:us-east-1:111111111111:execution:recording:run".into(),
        name: "run".into(),
        input: case.input.clone(),
    };
    let (status, error, output) = match Execution::new(&definition, &host, start).run().now_or_never() {
        Some(Ok(output)) => ("SUCCEEDED", None, output),
        Some(Err(thrown)) => ("FAILED", Some(thrown.error).filter(|error| !error.is_empty()), Value::Null),
        None => ("RUNNING", None, Value::Null),
    };
    let pairs = [
        ("status", json!(case.status), json!(status)),
        ("error", json!(case.error), json!(error)),
        ("output", case.output.clone(), output),
        ("event types", json!(case.event_types), json!(host.event_types.take())),
    ];
    let different = pairs.into_iter().filter(|(_, recorded, ours)| recorded != ours);
    Ok(different.map(|(what, recorded, ours)| format!("{what}: AWS gave {recorded}, the engine {ours}")).collect())
}

fn check_all() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of a `cases.json`")?;
    let text = std::fs::read_to_string(&path).map_err(|error| format!("`{path}`: {error}"))?;
    let cases: Vec<Case> = serde_json::from_str(&text).map_err(|error| format!("`{path}`: {error}"))?;
    if cases.is_empty() {
        return Err(format!("`{path}` holds no cases").into());
    }
    let mut failed = 0;
    for case in &cases {
        let differences = differences(case).unwrap_or_else(|error| vec![format!("rejected: {error}")]);
        if differences.is_empty() {
            println!("ok    {}", case.name);
        } else {
            println!("FAIL  {}: {}", case.name, differences.join("; "));
            failed += 1;
        }
    }
    if failed > 0 {
        return Err(format!("{failed} of {} cases differ from their recordings", cases.len()).into());
    }
    println!("All {} cases match their recordings", cases.len());
    Ok(())
}

fn main() -> ExitCode {
    match check_all() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

//! Lambda functions that follow a script.

use serde_json::{Value, json};

use super::runs::{Call, after, name_in, text};
use crate::account::{Account, Script};
use crate::http::{Answer, Rejection};

const LONGEST_TIMEOUT_SECONDS: u32 = 900;

pub fn arn(account: &Account, body: &Value) -> String {
    match text(body, "FunctionName") {
        arn if arn.starts_with("arn:") => arn.to_owned(),
        name => account.arn("lambda", &format!("function:{name}")),
    }
}

/// The function's name and script, and its time-out.
fn find(call: &Call<'_>) -> Answer<(String, Script, u32)> {
    let arn = arn(&call.world.account, call.body);
    let unknown = || Rejection::with_status(404, "ResourceNotFoundException", format!("Function not found: {arn}"));
    let script = call.script(name_in(&arn)).ok_or_else(unknown)?;
    let timeout = script.timeout_seconds.unwrap_or(script.takes_seconds.clamp(60, LONGEST_TIMEOUT_SECONDS));
    Ok((name_in(&arn).to_owned(), script, timeout))
}

pub fn describe(call: &mut Call<'_>) -> Answer {
    let (name, _, timeout) = find(call)?;
    Ok(json!({ "FunctionName": name, "Timeout": timeout, "State": "Active" }))
}

/// The function runs to its end, whatever becomes of its caller.
pub fn invoke(call: &mut Call<'_>) -> Answer {
    let ((name, script, timeout), id) = (find(call)?, call.world.new_uuid());
    if let Some(code) = &script.start_error {
        return Err(Rejection::with_status(502, code, "Lambda was unable to start the function"));
    }
    let mut run = call.new_run(id, &name, script);
    let (cut_off_at, mut kind) = (after(run.started_at, timeout), "Error");
    if run.ends_at > cut_off_at {
        (run.ends_at, kind) = (cut_off_at, "Sandbox.Timedout");
        run.error = Some(format!("Task timed out after {timeout}.00 seconds"));
    }
    let reply = run.error.as_ref().map_or(run.reply.clone(), |why| json!({ "errorType": kind, "errorMessage": why }));
    call.save(run);
    Ok(reply)
}

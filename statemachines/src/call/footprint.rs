//! Gives a rehearsal a stand-in for each target. The real one is read, and never called.

use serde::Deserialize;
use serde_json::{Value, json};
use stepback_calls::{Description, Target, declare_event_parameters, describe, is_refusal};
use stepback_model::report::Engine;
use stepback_rehearsal::{Footprint, ToCopy};
use stepback_sandbox::Script;

use super::fields::Call;

impl Footprint for Call {
    fn footprint(fields: &Value, copy: &mut ToCopy) {
        for call in [fields, &fields["undo"]] {
            for kind in ["function", "state_machine", "automation"] {
                let name = copy.known(&call[kind]);
                if let Some(target) = name.and_then(|name| Target::deserialize(json!({ kind: name.trim() })).ok()) {
                    copy_target(copy, target);
                }
            }
        }
    }
}

/// Adds a stand-in that answers `{"ok": true}`, if the account has such a target and it can be called.
pub fn copy_target(copy: &mut ToCopy, target: Target) {
    let note = format!("The {target} is not called. A stand-in answers for it, as `--answers` says");
    if copy.notes.contains(&note) {
        return;
    }
    copy.notes.push(note);
    copy.with(async move |cx, account| {
        let script = match Box::pin(describe(cx, &target, &account.id, &account.region)).await {
            Ok(Description::Function { timeout }) => Script { timeout_seconds: Some(timeout.0), ..Script::default() },
            Ok(Description::StateMachine) => Script::default(),
            Ok(Description::Automation(mut content)) => {
                // By these parameters, the checker tells a step from its undo.
                declare_event_parameters(&mut content);
                // Under `direct` it needs no role, but the sandbox runs it as an installation would.
                if cx.settings.engine == Engine::Direct && content.is_object() {
                    content["assumeRole"] = json!("the caller's own");
                }
                Script { document: Some(content), ..Script::default() }
            }
            Err(error) if is_refusal(&error) => return Ok(()),
            Err(error) => return Err(error),
        };
        account.scripts.insert(target.name().to_owned(), script);
        Ok(())
    });
}

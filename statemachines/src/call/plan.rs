//! Plans a call.

use serde_json::json;
use stepback_calls::actions::{CallOp, EndOp};
use stepback_calls::{Facts, Input};
use stepback_core::Draft;
use stepback_model::text::{printable, shortened};

use super::fields::{Call, Undoing};
use super::stages::Stages;

pub fn plan(draft: &mut Draft<'_, Facts>, stages: &Stages, request: &Call) {
    draft.refuse_with_all(draft.facts.refusals.iter().cloned());
    let (call, (end, undo)) = (request.step(), stages.call.undo);
    let step = if request.undo == Undoing::Impossible {
        stages.final_call.step(None, summary(&call), call)
    } else {
        let remark = if request.undo == Undoing::None { ". It changes nothing" } else { "" };
        let ending = format!("Make sure that the {} has ended{remark}", call.target);
        let target = call.target.clone();
        stages.call.step(None, summary(&call), call).undone_by(end, ending, EndOp { target })
    };
    let key = draft.add(match request.undo_call() {
        Some(call) => step.undone_by(undo, summary(&call), call),
        None => step,
    });
    draft.plan.outputs = json!({ "outputs_of": key });
}

fn summary(CallOp { target, input, inherits_input, .. }: &CallOp) -> String {
    match input {
        _ if *inherits_input || *input == Input::default() => format!("Call the {target}"),
        Input(value) => format!("Call the {target} with {}", shortened(&printable(&value.to_string()), 1000)),
    }
}

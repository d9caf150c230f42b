//! The functions of the state machine `plan`. None has a role that can write to the ledger, so a plan can take no
//! lock and no id, whatever its input is.

use serde_json::{Value, json};
use stepback_core::{Action, Context, Function, Spec};
use stepback_model::error::{Error, Result};
use stepback_model::report::{Outcome, Report};

use crate::actions::{Close, Lock, Open, Plan};
use crate::next::Opened;

/// Gives the result of a plan of any workflow.
pub const CLOSE_PLAN: Function = Function::of::<Close>().read_only("ClosePlan");

pub const FUNCTIONS: &[Function] = &[
    Function::of::<OpenPlan>(),
    Function::of::<Lock>().read_only("LockReadOnly"),
    Function::of::<Plan>().read_only("PlanReadOnly"),
    CLOSE_PLAN,
];

/// Opens a request of any workflow, as one that stops after its plan. It takes the input of [`Open`].
pub struct OpenPlan;

impl Action for OpenPlan {
    const SPEC: Spec = Spec::new("OpenPlan", "Checks the request, and marks it as one that is only planned");
    type Input = Value;
    type Output = Opened;

    async fn run(cx: &Context, payload: Value) -> Result<Opened> {
        // An order such as `undo` is no request, so it ends here.
        let mut request = match cx.workflows.request(&payload["input"]) {
            Ok(request) => request,
            Err(problems) => {
                let invalid = Report::new(Outcome::Invalid, cx.settings.engine, cx.now());
                return Ok(Opened::quiet(invalid.because("Open", problems)));
            }
        };
        request.common.options.plan_only = true;
        let mut fields = payload.as_object().cloned().unwrap_or_default();
        fields.extend([("workflow".to_owned(), json!(request.workflow)), ("input".to_owned(), json!(request))]);
        let input = serde_json::from_value(fields.into());
        Open::run(cx, input.map_err(|error| Error::unreadable("The input of `OpenPlan`", error))?).await
    }
}

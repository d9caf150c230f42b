//! The fields of a request for `call`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use stepback_calls::actions::CallOp;
use stepback_calls::{Input, Target};
use stepback_model::declare;
use stepback_model::request::{Field, FieldType, Format, format};

declare! {
    /// Calls your own function, state machine or Automation.
    pub struct Call {
        /// What it calls.
        pub target: Target = Target::fields(),
        /// Any JSON, up to 32 KiB. For an Automation, the document's parameters.
        pub input: Input = Field::optional(),
        /// What takes the step back: a `function`, `state_machine` or `automation`, which may have an `input` of its
        /// own. Or `none`, if the step changes nothing. Or `impossible`.
        pub undo: Undoing = Field::required(UNDO_EXAMPLES),
        /// Names of your choice. Of the steps that share one, only one runs at a time.
        pub locks: BTreeSet<String> = Field::optional().format(format::list(format::name()).map(BTreeSet::from_iter)).guard(),
    }
}

/// Completes the hint "Add it, as in `undo: …`".
const UNDO_EXAMPLES: &str = "{ function: drop-snapshot }`. If the step changes nothing, write `undo: none`, and if nothing can take it back, \
     `undo: impossible";

declare! {
    /// What takes a step back.
    pub struct UndoCall {
        /// What it calls.
        pub target: Target = Target::fields(),
        /// Its input, if that differs from the step's.
        pub input: Option<Input> = Field::optional(),
    }
}

/// What takes a step back, or why nothing does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Undoing {
    /// The step changes nothing.
    None,
    Impossible,
    #[serde(untagged)]
    By(UndoCall),
}

impl Undoing {
    /// Reads `none` or `impossible` from the fields of a transaction's step, whose other fields may hold placeholders.
    pub fn word_in(fields: &Map<String, Value>) -> Option<Self> {
        Self::deserialize(json!(fields.get("undo")?.as_str()?.trim().to_lowercase())).ok()
    }
}

impl FieldType for Undoing {
    fn format() -> Format<Self> {
        let (by, words) = (UndoCall::format(), format::word_schema(&["none", "impossible"]));
        let schema = json!({ "type": ["string", "object"], "anyOf": [words, by.schema()] });
        Format::new(schema, move |fields, name, value| {
            match value {
            // It would arrive as text, and an undo that finds nothing of that name succeeds.
            Value::Object(_) if value["input"].to_string().contains("${outputs.") => {
                let message = format!("`{}.input` cannot use the step's own outputs", fields.path(name));
                fields.problem(message, "Have the undo read them from `result`, or an Automation from `StepbackResult`");
                None
            }
            Value::Object(_) => by.read_value(fields, name, value).map(Self::By),
            _ => fields.scalar(name, value, |text| {
                let fix = "write `{ function: NAME }`, `{ state_machine: NAME }`, `{ automation: NAME }`, `none` or `impossible`";
                Self::deserialize(json!(text.to_lowercase())).map_err(|_| fix.to_owned())
            }),
        }
        })
    }
}

impl Call {
    pub(super) fn step(&self) -> CallOp {
        let (target, input) = (self.target.clone(), self.input.clone());
        CallOp { target, input, inherits_input: false, changes_something: self.undo != Undoing::None }
    }

    pub(super) fn undo_call(&self) -> Option<CallOp> {
        let Undoing::By(UndoCall { target, input }) = self.undo.clone() else { return None };
        let (inherits_input, input) = (input.is_none(), input.unwrap_or_else(|| self.input.clone()));
        Some(CallOp { target, input, inherits_input, changes_something: true })
    }
}

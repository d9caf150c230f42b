//! Checks a transaction's steps before any has run. A made-up value stands in for each output that a step uses.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use stepback_core::{Samples, Workflows};
use stepback_model::error::Error;
use stepback_model::placeholders::{Placeholder, fill};
use stepback_model::request::{Request, invalid};
use stepback_model::text::{listed, nearest};

use super::fields::TransactionStep;

/// Only the transaction may have these fields, and none of its steps.
const FOR_THE_WHOLE: &[&str] = &[
    "id",
    "started_by",
    "reason",
    "account",
    "region",
    "plan_only",
    "expect_plan",
    "approval",
    "approval_timeout",
    "on_failure",
    "revert_after",
    "within",
    "vars",
    "sweep",
    "claim",
];

/// What is wrong with the steps of a new transaction. `whole` is the transaction's request.
pub fn problems(steps: &[TransactionStep], whole: &Request, workflows: &Workflows) -> Vec<Error> {
    let (mut all, mut stand_ins) = (Vec::new(), StandIns::new(workflows));
    for (index, step) in steps.iter().enumerate() {
        let (earlier, is_last) = (&steps[..index], index + 1 == steps.len());
        let document = step.document(whole, |placeholder| stand_ins.resolve(placeholder, earlier));
        let of_fields = document.and_then(|document| workflows.request(&document)).err().unwrap_or_default();
        let mut problems = stand_ins.in_terms_of_placeholders(of_fields);
        let mut report = |message: &str, hint: &str| problems.push(invalid(message, hint));
        for name in FOR_THE_WHOLE.iter().filter(|name| step.fields.contains_key(**name)) {
            report(&format!("`{name}` is not for a single step"), "Remove it, or give it to the transaction");
        }
        if earlier.iter().any(|other| other.name == step.name) {
            report("An earlier step has the same name", "Give each its own name");
        }
        if !is_last && step.is_irreversible(workflows) {
            let message = format!("`{}` is irreversible, and only the last step may be", step.workflow);
            report(&message, "Move it to the end, or run it apart");
        }
        if is_last && whole.common.rollback_alarms.is_some() && step.fields.contains_key("rollback_alarms") {
            report("Both the last step and the transaction have `rollback_alarms`", "Keep one of the two");
        }
        all.extend(problems.into_iter().map(|problem| step.blame(problem)));
    }
    all
}

/// The alarms that the steps watch. An alarm whose name comes from an output is left for its step to check.
pub fn known_alarms(steps: &[TransactionStep], whole: &Request, workflows: &Workflows) -> BTreeSet<String> {
    let mut stand_ins = StandIns::new(workflows);
    let alarms_of = |(index, step): (usize, &TransactionStep)| {
        fill(step.fields.get("rollback_alarms")?, &mut |_| Err(String::new())).ok()?;
        let request = step.request(whole, workflows, |placeholder| stand_ins.resolve(placeholder, &steps[..index]));
        request.ok()?.common.rollback_alarms
    };
    steps.iter().enumerate().filter_map(alarms_of).flat_map(|alarms| alarms.names).collect()
}

/// Makes up outputs, and remembers which placeholder each one stands for.
struct StandIns<'a> {
    workflows: &'a Workflows,
    count: usize,
    /// The texts that have been made up for the current step.
    texts: Vec<(String, Placeholder)>,
}

impl<'a> StandIns<'a> {
    fn new(workflows: &'a Workflows) -> Self {
        Self { workflows, count: 0, texts: Vec::new() }
    }

    /// A value of the kind that the output will have, or else why there is no such output.
    fn resolve(&mut self, placeholder: &Placeholder, earlier: &[TransactionStep]) -> Result<Value, String> {
        let Some(source) = earlier.iter().find(|step| step.name == placeholder.step) else {
            let meant = nearest(&placeholder.step, earlier.iter().map(|step| step.name.as_str()));
            let suggestion = meant.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            return Err(format!("`{placeholder}` names no earlier step{suggestion}"));
        };
        self.count += 1;
        let samples = Samples { fields: &source.fields, path: &placeholder.path, number: self.count };
        let outputs = self.workflows.staged(&source.workflow).map_err(|error| error.message)?.sample_outputs(&samples);
        let value = placeholder.find(&outputs).ok_or_else(|| no_such_output(placeholder, &outputs))?;
        self.texts.extend(value.as_str().map(|text| (text.to_owned(), placeholder.clone())));
        Ok(value.clone())
    }

    /// Rewrites the current step's problems so that they quote its placeholders, and not the made-up values.
    /// A problem with an output that may be any text is dropped, because the real one may well be valid.
    fn in_terms_of_placeholders(&mut self, mut problems: Vec<Error>) -> Vec<Error> {
        let texts = std::mem::take(&mut self.texts);
        if texts.iter().any(|(text, _)| text == Samples::ANYTHING) {
            problems.retain(|problem| !problem.message.contains(Samples::ANYTHING));
        }
        for problem in &mut problems {
            for (text, placeholder) in &texts {
                problem.message = problem.message.replace(text, &placeholder.to_string());
            }
        }
        problems
    }
}

/// Lists the outputs that there are. If the path begins with the name of a map, it lists that map's keys.
fn no_such_output(placeholder: &Placeholder, outputs: &Value) -> String {
    let map = placeholder.path.first().and_then(|first| outputs.get(first)?.as_object()).or(outputs.as_object());
    let known: Vec<&String> = map.into_iter().flat_map(Map::keys).collect();
    let known = if known.is_empty() { "none".into() } else { listed(known) };
    format!("`{placeholder}` is no output of step `{}`, which has {known}", placeholder.step)
}

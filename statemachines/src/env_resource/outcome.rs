//! Turns a change's result into the answer to CloudFormation.

use std::collections::BTreeMap;

use stepback_cloudformation::KEPT;
use stepback_cloudformation::custom_resource::{Answer, Event, LONGEST_ANSWER_BYTES};
use stepback_model::error::Error;
use stepback_model::report::{Outcome, Report};
use stepback_model::text::listed;

/// The errors with their hints, as the reason for a failure.
pub fn reason<'a>(errors: impl IntoIterator<Item = &'a Error>) -> String {
    let sentences = |error: &Error| format!("{error}. {}.", error.hint.replace("`accept: ", "`Accept: "));
    errors.into_iter().map(sentences).collect::<Vec<_>>().join(" ")
}

/// The answer for a change that has ended. `show` is the command that shows that change.
pub fn answer(event: &Event, report: &Report, show: &str) -> Answer {
    if !matches!(report.outcome, Outcome::Done | Outcome::Unchanged) {
        let cause = report.cause.iter().filter(|_| report.reasons.is_empty()).map(|cause| &cause.error);
        let why = reason(report.reasons.iter().chain(cause));
        return Answer::Failed(format!("{why} The change ended `{}`; `{show}` tells more.", report.outcome));
    }
    let outputs = report.outputs.as_object().into_iter().flatten();
    let (present, absent): (Vec<_>, Vec<_>) = outputs.partition(|(_, value)| value.is_string());
    if !absent.is_empty() {
        let names = listed(absent.iter().map(|(name, _)| name));
        return Answer::Failed(format!("After its update, the environment lacks the output {names}"));
    }
    let data: BTreeMap<String, String> =
        present.iter().filter_map(|(name, value)| Some(((*name).clone(), value.as_str()?.to_owned()))).collect();
    let bytes = Answer::Success(data.clone()).body(event).len();
    if let Some((longest, _)) = present.iter().max_by_key(|(_, value)| value.to_string().len())
        && bytes > LONGEST_ANSWER_BYTES
    {
        return Answer::Failed(format!(
            "With these `Outputs` the answer has {bytes} bytes, and CloudFormation takes {LONGEST_ANSWER_BYTES}. \
             The longest is `{longest}`. Read some of them through a second resource."
        ));
    }
    let kept: Vec<&str> = report.warnings.iter().map(String::as_str).filter(|text| text.contains(KEPT)).collect();
    if kept.is_empty() { Answer::Success(data) } else { Answer::Kept(data, format!("{}.", kept.join(". "))) }
}

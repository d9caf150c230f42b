//! The fields that requests for Batch's workflows are made of.

pub mod set;

pub use set::written_name;
use stepback_model::ids::is_word;
use stepback_model::request::{Field, Format, format};
use stepback_model::time::Seconds;

/// The longest that a change waits for running jobs.
pub const LONGEST_DRAIN: Seconds = Seconds(30 * 86_400);

pub fn drain_timeout() -> Field<Seconds> {
    Field::defaults_to(Seconds(86_400)).format(format::duration_up_to(LONGEST_DRAIN)).guard()
}

/// A job definition, which is kept as `name` or `name:revision`.
pub fn job_definition() -> Format<String> {
    let parse = |text: &str| {
        let short = text.split_once(":job-definition/").map_or(text, |(_, short)| short);
        let (name, revision) = short.split_once(':').unwrap_or((short, "1"));
        if is_word(name, 128) && revision.parse::<u32>().is_ok() {
            Ok(short.to_owned())
        } else {
            Err("write a job definition's name, `name:revision` or ARN".into())
        }
    };
    format::text(parse).matching("(arn:.*:job-definition/)?[A-Za-z0-9_.-]{1,128}(:[0-9]+)?")
}

//! The values by which requests name Batch's resources.

use super::format::{self, FieldType, Format};
use super::member::Field;
use crate::ids::{EnvironmentName, QueueName, is_word};
use crate::time::Seconds;

/// The longest that a change waits for running jobs.
pub const LONGEST_DRAIN: Seconds = Seconds(30 * 86_400);

/// The field `drain_timeout`.
pub fn drain_timeout() -> Field<Seconds> {
    Field::defaults_to(Seconds(86_400)).format(format::duration_up_to(LONGEST_DRAIN)).guard()
}

impl FieldType for EnvironmentName {
    fn format() -> Format<Self> {
        format::text(str::parse).matching("(arn:.*:compute-environment/)?[A-Za-z0-9_-]{1,128}")
    }
}

impl FieldType for QueueName {
    fn format() -> Format<Self> {
        let parse = |text: &str| {
            let name = text.split_once(":job-queue/").map_or(text, |(_, name)| name);
            if is_word(name, 128) && !name.contains('.') {
                Ok(name.into())
            } else {
                Err("write a job queue's name or ARN".into())
            }
        };
        format::text(parse).matching("(arn:.*:job-queue/)?[A-Za-z0-9_-]{1,128}")
    }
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

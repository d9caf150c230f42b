//! The names of Batch's resources, and how a request may write them.

use std::str::FromStr;

use stepback_model::ids::is_word;
use stepback_model::request::{FieldType, Format, format};
use stepback_model::text_id;

text_id!(
    /// The name of a compute environment. In a request it may be an ARN, which means exactly that environment.
    EnvironmentName
);
text_id!(
    /// The name of a job queue.
    QueueName
);

fn is_name(text: &str) -> bool {
    is_word(text, 128) && !text.contains('.')
}

impl FromStr for EnvironmentName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let arn = text
            .split_once(":compute-environment/")
            .filter(|(start, _)| start.starts_with("arn:") && start.len() < 100);
        let name = arn.map_or(text, |(_, name)| name);
        if is_name(name) { Ok(text.into()) } else { Err("write a compute environment's name or ARN".into()) }
    }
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
            if is_name(name) { Ok(name.into()) } else { Err("write a job queue's name or ARN".into()) }
        };
        format::text(parse).matching("(arn:.*:job-queue/)?[A-Za-z0-9_-]{1,128}")
    }
}

//! The types of the fields by which a request names a stack, and says on whose behalf it acts.

use std::str::FromStr;

use stepback_model::ids::{ChangeId, is_word};
use stepback_model::request::{Field, FieldType, Format, format};
use stepback_model::{declare, text_id};

text_id!(
    /// A CloudFormation stack's name or ARN.
    StackName
);

impl StackName {
    /// The stack's name, even if this is an ARN.
    pub fn short(&self) -> &str {
        self.0.split('/').nth(1).unwrap_or(&self.0)
    }
}

impl FromStr for StackName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let stack = Self::from(text);
        let is_arn =
            text.starts_with("arn:") && text.contains(":stack/") && text.len() < 400 && text.split('/').count() == 3;
        let name = stack.short();
        let is_name =
            name.starts_with(|c: char| c.is_ascii_alphabetic()) && is_word(name, 128) && !name.contains(['_', '.']);
        if is_name && (is_arn || name == text) { Ok(stack) } else { Err("write a stack's name or ARN".into()) }
    }
}

impl FieldType for StackName {
    fn format() -> Format<Self> {
        format::text(str::parse)
    }
}

declare! {
    /// Says on whose behalf a workload's entries are held. Without a claim, they are the workload's own.
    pub struct Claim {
        /// Who holds the claim.
        pub holder: String = Field::required("my-pipeline")
            .format(format::text_if(|text| (1..=400).contains(&text.len()), "use 1 to 400 characters")),
        /// Whether the holder's own stack is rolling back.
        pub rollback: bool = Field::defaults_to(false),
        /// The custom resource's request. Once that has been answered, no update begins.
        pub request: Option<ChangeId> = Field::optional(),
    }
}

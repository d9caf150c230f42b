//! The values by which requests name a shared CloudFormation stack and a workload in it.

use super::format::{self, FieldType, Format};
use super::member::Field;
use crate::declare;
use crate::ids::{ChangeId, StackName, is_word};

impl FieldType for StackName {
    fn format() -> Format<Self> {
        format::text(str::parse)
    }
}

/// The field `workload`. Its value becomes an entry in a list with commas between, so it is a plain word.
pub fn workload() -> Field<String> {
    let name = format::text_if(|text| is_word(text, 128), "use 1 to 128 letters, digits, `-`, `_` or `.`");
    Field::required("api").format(name.matching("[A-Za-z0-9_.-]{1,128}"))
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

//! The fields of a request for `env-join`.

use std::str::FromStr;

use stepback_cloudformation::{ALIASES, Claim, StackName, Version};
use stepback_model::declare;
use stepback_model::request::{Field, Format, format};
use stepback_route53::DnsName;

use crate::shared_stack::workload;

declare! {
    /// Enters a workload in a shared stack, and reads that stack's outputs.
    pub struct EnvJoin {
        /// The name or ARN of the environment's CloudFormation stack.
        pub stack: StackName = Field::required("shop-production"),
        /// The name under which the workload is listed.
        pub workload: String = workload(),
        /// The stack's list parameters that the workload joins. It leaves those that it joined earlier and no longer
        /// names.
        pub uses: Vec<String> = Field::defaults_to(Vec::new()).format(lists()).guard(),
        /// The stack's outputs that the workload needs. They become the result's `outputs`, and are read after the
        /// stack has settled.
        pub outputs: Vec<String> = Field::defaults_to(Vec::new()).format(format::list(logical_id())),
        /// The workload's domain names.
        pub aliases: Vec<String> = Field::optional().format(format::list(as_typed::<DnsName>())).guard(),
        /// Refuses the request if the template's `Metadata.Version` is lower than this.
        pub min_version: Option<String> = Field::optional().format(as_typed::<Version>()).guard().safeguard(),
        /// Set by the custom resource.
        pub claim: Option<Claim> = Field::optional().guard(),
    }
}

fn logical_id() -> Format<String> {
    let is_id = |text: &str| (1..=255).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    format::text_if(is_id, "write the name as the template has it: letters and digits").matching("[A-Za-z0-9]{1,255}")
}

fn lists() -> Format<Vec<String>> {
    format::list(logical_id().refusing(|name| name == ALIASES, "list the names under `aliases` instead")).sorted()
}

/// Text that must parse as a `T`, but keeps its spelling, because the stack may already have it spelt that way.
fn as_typed<T: FromStr<Err = String>>() -> Format<String> {
    format::text(|text| text.parse::<T>().map(|_| text.to_owned()))
}

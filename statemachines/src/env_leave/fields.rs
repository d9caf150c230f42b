//! The fields of a request for `env-leave`.

use stepback_cloudformation::{Claim, StackName};
use stepback_model::declare;
use stepback_model::request::Field;

use crate::shared_stack::workload;

declare! {
    /// Takes a workload out of a shared stack.
    pub struct EnvLeave {
        /// The name or ARN of the environment's CloudFormation stack.
        pub stack: StackName = Field::required("shop-production"),
        /// The name under which the workload is listed.
        pub workload: String = workload(),
        /// Set by the custom resource.
        pub claim: Option<Claim> = Field::optional().guard(),
    }
}

//! The request `env-leave`.

use super::cloudformation::{Claim, workload};
use super::member::Field;
use crate::declare;
use crate::ids::StackName;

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

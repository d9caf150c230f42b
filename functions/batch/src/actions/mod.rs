//! Batch's functions. Each file has an action's input, its permissions and its call.

stepback_core::actions! {
    inspect_subnet_use::{InspectSubnetUse},
    create_environment::{CreateEnvironment},
    update_environment::{UpdateEnvironment},
    switch_environment::{SwitchEnvironment},
    delete_environment::{DeleteEnvironment},
    admit_environment::{AdmitEnvironment},
    check_successor::{CheckSuccessor},
    expire_environment::{SetEnvironmentExpiry, RemoveEnvironmentExpiry},
    set_queue_order::{SetQueueOrder},
    switch_queue::{SwitchQueue},
    delete_queue::{DeleteQueue},
    create_canary_queue::{CreateCanaryQueue},
    submit_canary::{SubmitCanary},
    await_batch::{AwaitBatch},
    await_jobs::{AwaitJobs},
}

//! The scopes that several of the Batch actions share.

use stepback_action::{Condition, Scope};
use stepback_model::tags;

/// Any compute environment.
pub const ENVIRONMENTS: Scope = Scope::of("batch", &["compute-environment/*"]);
/// Any job queue.
pub const QUEUES: Scope = Scope::of("batch", &["job-queue/*"]);

/// The call must tag what it creates with its change.
pub const TAGGED: Condition = Condition::SetsTag(tags::CHANGE);
/// Nobody has protected the resource.
pub const UNPROTECTED: Condition = Condition::LacksTag(tags::PROTECT);

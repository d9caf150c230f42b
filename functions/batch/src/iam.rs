//! The scopes and permissions that several of the Batch actions share.

use stepback_core::{ArnList, Condition, Permission, Scope};
use stepback_model::tags;

pub const ENVIRONMENTS: Scope = Scope::of("batch", &["compute-environment/*"]);
/// The queues whose names begin with [`CANARY_PREFIX`](crate::actions::CANARY_PREFIX).
pub const CANARY_QUEUES: Scope = Scope::of("batch", &["job-queue/stepback-canary-*"]);
pub const QUEUES: Scope = Scope::of("batch", &["job-queue/*"]);

/// The call must tag what it creates with its change.
pub const TAGGED: Condition = Condition::SetsTag(tags::CHANGE);
/// Nobody has protected the resource.
pub const UNPROTECTED: Condition = Condition::LacksTag(tags::PROTECT);

/// Batch checks the caller's right to read what an environment names.
pub const READ_NAMED_RESOURCES: Permission = Permission::reads(&[
    "ec2:DescribeImages",
    "ec2:DescribeKeyPairs",
    "ec2:DescribeLaunchTemplateVersions",
    "ec2:DescribeLaunchTemplates",
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeSubnets",
    "ec2:DescribeVpcs",
]);

/// Batch also checks the caller's right to pass an environment's roles.
pub const PASS_ROLES: Permission = ArnList::PASSABLE_ROLES.scope().allows(&["iam:PassRole"]);

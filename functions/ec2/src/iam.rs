//! The scopes that several of the EC2 actions share. Each pattern is the last part of an ARN, such as `vpc/*`.

use stepback_core::{Condition, Permission, Scope};
use stepback_model::tags;

type Patterns = &'static [&'static str];

/// Every kind of resource that stepback creates, and so may tag.
const TAGGABLE: Patterns =
    &["elastic-ip/*", "natgateway/*", "route-table/*", "vpc/*", "subnet/*", "internet-gateway/*"];

/// EC2 checks a stale association id against `*/*`. A narrower scope would turn its NotFound into a denial.
pub const ASSOCIATIONS: Scope = any(&["*/*"]);

/// The tag `ExpiresBy`, on what stepback has created.
pub const OWN_EXPIRY: Scope = own(TAGGABLE).when(Condition::TouchesOnlyTag(tags::EXPIRES));

/// Any resource of these kinds.
pub const fn any(patterns: Patterns) -> Scope {
    Scope::of("ec2", patterns)
}

/// A new resource, which the call must tag with its change.
pub const fn created(patterns: Patterns) -> Scope {
    any(patterns).when(Condition::SetsTag(tags::CHANGE))
}

/// A resource that stepback has created.
pub const fn own(patterns: Patterns) -> Scope {
    any(patterns).when(Condition::HasTag(tags::CHANGE))
}

/// A resource that is not protected, whoever created it.
pub const fn unprotected(patterns: Patterns) -> Scope {
    any(patterns).when(Condition::LacksTag(tags::PROTECT))
}

/// A resource that stepback has created, and that nobody has protected since.
pub const fn own_unprotected(patterns: Patterns) -> Scope {
    own(patterns).when(Condition::LacksTag(tags::PROTECT))
}

/// A call that tags what it creates also needs `ec2:CreateTags`. This allows it only as part of that call.
pub const fn tag_during(call: &'static str) -> Permission {
    any(TAGGABLE).when(Condition::Equals("ec2:CreateAction", call)).allows(&["ec2:CreateTags"])
}

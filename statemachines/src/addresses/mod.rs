//! What the workflows that handle Elastic IPs share.

pub mod done;
pub mod records;

use serde_json::{Value, json};
use stepback_core::{Draft, Machine, Stage, one};
use stepback_ec2::actions::{AllocateAddressOp, ReleaseAddress, ReleaseAddressOp};
use stepback_ec2::facts::{Address, Facts};
use stepback_ec2::fields::{AddressSelector, Holders};
use stepback_ec2::ids::{AllocationId, Zone};
use stepback_ec2::{ADDRESS_CENTS, Quota};
use stepback_model::error::{Error, Kind};
use stepback_model::op::Ref;
use stepback_model::plan::Step;
use stepback_model::tags::Tags;
use stepback_model::text::listed;
use stepback_route53::IP;

/// The address that `selector` names. If there are several, the request is refused.
pub fn find<'a>(draft: &mut Draft<'a, Facts>, selector: &AddressSelector) -> Option<&'a Address> {
    let found = draft.facts.addresses_matching(selector);
    if found.len() > 1 {
        let ids = listed(found.iter().map(|address| &address.id));
        let hint = "Name one with `address`, or take the tag `stepback:name` off the others";
        draft.refuse("AmbiguousName", format!("Several addresses are named `{selector}`: {ids}"), hint);
    }
    found.first().copied()
}

/// Refuses the request because its address does not exist, with the code that EC2 would give.
pub fn refuse_missing(draft: &mut Draft<'_, Facts>, selector: &AddressSelector) {
    let code = match selector {
        AddressSelector::Ip(_) => "InvalidAddress.NotFound",
        _ => "InvalidAllocationID.NotFound",
    };
    draft.missing(code, format!("Address `{selector}`"));
}

/// Reports a `from` whose tags have matched nothing. If the address has a holder, the tags are wrong. If it has none,
/// its holder is gone, and EC2 may have stopped listing that long ago.
pub fn check_from_matches(draft: &mut Draft<'_, Facts>, address: &Address, from: Option<&Holders>) {
    if !matches!(from, Some(Holders::Only(ids)) if ids.is_empty()) {
        return;
    }
    let message = "`from` matches nothing: no instance or interface has its tags, or it is an empty list";
    if address.holder.is_some() {
        let hint = "Check the tags in `from`. They must match exactly, also in letter case";
        draft.refuse_with(Error::new(Kind::NotFound, "NoMatch", message).hint(hint));
    } else {
        draft.warn(format!("{message}. The change goes on, because nobody holds {}", address.label()));
    }
}

/// Refuses an address that would not work in `zone`, because it was allocated for another network border group.
pub fn check_border_group(draft: &mut Draft<'_, Facts>, address: &Address, zone: &Zone) {
    let needed = draft.facts.border_groups.get(zone).map_or(draft.context.region, String::as_str);
    if let Some(own) = address.border_group.as_ref().filter(|own| *own != needed) {
        let message = format!("Address {} belongs to `{own}`, and {zone} needs one of `{needed}`", address.label());
        draft.refuse("WrongBorderGroup", message, "Use another address, or let stepback allocate one");
    }
}

/// Refuses to take `address` off its holder if a CloudFormation stack owns that association.
pub fn check_association_unmanaged(draft: &mut Draft<'_, Facts>, address: &Address) {
    let owner = address.association.as_ref().and_then(|id| draft.facts.untagged_owners.get(id));
    draft.check_unmanaged(format_args!("The association of {}", address.label()), owner);
}

/// Adds the step that releases `address`.
pub fn release(draft: &mut Draft<'_, Facts>, stage: Stage<ReleaseAddressOp>, item: Option<&str>, address: &Address) {
    let op = ReleaseAddressOp::Address(Ref::Existing(address.id.clone()));
    draft.add(stage.step(item, format!("Release {}", address.label()), op));
    draft.plan.monthly_cost_cents -= ADDRESS_CENTS;
}

/// How a step's summary names an address.
pub fn label(facts: &Facts, address: &Ref<AllocationId>) -> String {
    match address {
        Ref::Existing(id) => facts.address(id.as_str()).map_or(id.to_string(), Address::label),
        Ref::Made { .. } => "the new address".to_owned(),
    }
}

/// The IP of an address, for the plan's outputs. That of a new address is filled in once it has been allocated.
pub fn ip_output(facts: &Facts, address: &Ref<AllocationId>) -> Value {
    match address {
        Ref::Existing(id) => json!(facts.address(id.as_str()).and_then(|address| address.ip)),
        Ref::Made { made_by } => IP.of_step(made_by),
    }
}

type AllocateStage = Stage<AllocateAddressOp, Stage<ReleaseAddressOp>>;

/// The stage that allocates addresses, and the one that tidies up after it.
///
/// `AllocateAddress` takes no client token. If its reply is lost and the call is repeated, the account gets a second
/// address: a twin. So a plan that allocates ends by releasing any twins.
pub struct AllocationStages {
    allocate: AllocateStage,
    release_twins: Stage<ReleaseAddressOp>,
}

impl AllocationStages {
    /// Adds the stage that releases the twins of `allocate`. It comes last, so that EC2 has time to show them.
    pub fn add_cleanup(machine: &mut Machine, allocate: AllocateStage) -> Self {
        let release_twins = machine.covered_by(one::<ReleaseAddress>("ReleaseTwins").tidying(), allocate.undo);
        Self { allocate, release_twins }
    }

    /// How other steps refer to the address that is allocated for `item`.
    pub fn address(&self, item: Option<&str>) -> Ref<AllocationId> {
        Ref::made_by(&self.allocate.key(item))
    }

    /// Plans an address that works in `zone`. Later changes find it by the tags in `identity`.
    /// `purpose` completes "Allocate an address …".
    pub fn plan(
        &self,
        draft: &mut Draft<'_, Facts>,
        item: Option<&str>,
        purpose: &str,
        identity: Tags,
        zone: Option<&Zone>,
    ) {
        let border_group = zone.and_then(|zone| draft.facts.border_groups.get(zone)).cloned();
        let op = AllocateAddressOp { identity, border_group };
        let step = self.allocate.step(item, format!("Allocate an address {purpose}"), op);
        let release = ReleaseAddressOp::Address(self.address(item));
        draft.add(step.undone_by(self.allocate.undo, format!("Release the address {purpose}"), release));
        draft.need(Quota::Addresses);
        draft.plan.monthly_cost_cents += ADDRESS_CENTS;

        let allocations = draft.plan.steps.iter().map(Step::key).filter(|key| self.allocate.runs(key));
        let twins = ReleaseAddressOp::TwinsOf(allocations.cloned().collect());
        draft.end_with(self.release_twins.step(None, "Release any second address that a lost reply left", twins));
    }
}

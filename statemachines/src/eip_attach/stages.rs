//! The stages of `eip-attach`, in the order in which they run, each with its undos.

use stepback_core::{Machine, Polling, Stage, one, timer};
use stepback_ec2::BRIEF_POLLING;
use stepback_ec2::actions::{
    AllocateAddress, AssociateAddress, AssociateAddressOp, AwaitEffects, DisassociateAddress, DisassociateAddressOp,
    ExplainQuota, ReleaseAddress,
};
use stepback_route53::actions::{AwaitCaches, AwaitCachesOp, AwaitSync, CheckRecordWrite, SetRecord, SetRecordOp};

use crate::addresses::AllocationStages;
use crate::expiry::ExpiryStage;

type AssociateUndos = (Stage<DisassociateAddressOp>, Stage<AssociateAddressOp>, Stage<AssociateAddressOp>);

pub struct Stages {
    pub check_record_write: Stage<SetRecordOp>,
    pub allocation: AllocationStages,
    pub associate: Stage<AssociateAddressOp, AssociateUndos>,
    pub set_record: Stage<SetRecordOp, (Stage<SetRecordOp>, Stage<AwaitCachesOp>)>,
    pub expiry: ExpiryStage,
}

impl stepback_core::Stages for Stages {
    fn add(machine: &mut Machine) -> Self {
        let check_record_write = machine.waiting(one::<CheckRecordWrite>("CheckRecordWrite"));
        let allocate = machine.reversible(
            one::<AllocateAddress>("AllocateAddress")
                .using_quota::<ExplainQuota>()
                .then::<AwaitEffects>("AwaitAddress", BRIEF_POLLING),
            one::<ReleaseAddress>("UndoAllocateAddress"),
        );
        let associate = machine.reversible(
            one::<AssociateAddress>("AssociateAddress").then::<AwaitEffects>("AwaitAssociation", BRIEF_POLLING),
            (
                one::<DisassociateAddress>("UndoAssociateAddress"),
                one::<AssociateAddress>("ReturnAddress"),
                one::<AssociateAddress>("RestoreTargetAddress"),
            ),
        );
        let set_record = machine.reversible(
            one::<SetRecord>("SetRecord").then::<AwaitSync>("AwaitSync", Polling::SLOW),
            (
                one::<SetRecord>("UndoSetRecord"),
                // Anybody can get a released IP, so only the release has to wait until no cache holds it.
                timer::<AwaitCaches>("AwaitCachesAfterUndo").holding_up_only(&allocate),
            ),
        );
        let expiry = ExpiryStage::for_one(machine);
        let allocation = AllocationStages::add_cleanup(machine, allocate);
        Self { check_record_write, allocation, associate, set_record, expiry }
    }
}

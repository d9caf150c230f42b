//! `eip-release`.

use stepback_ec2::{AssociateAddress, AwaitEffects, DisassociateAddress, ReleaseAddress};
use stepback_model::plan::State;
use stepback_route53::{AwaitCaches, AwaitSync, SetRecord};

use crate::machine::{Machine, Reads, Stage, each, one};
use crate::retry::Pace;

pub fn machine() -> Machine {
    let stages = vec![
        each::<SetRecord>(State::SetRecord)
            .then::<AwaitSync>("AwaitSync", Pace::Dns)
            .undone_by([each::<SetRecord>(State::UndoSetRecord).then::<AwaitSync>("AwaitSyncAfterUndo", Pace::Dns)]),
        Stage::Waiting(one::<AwaitCaches>(State::AwaitCaches).timing()),
        one::<DisassociateAddress>(State::DisassociateAddress)
            .undone_by([one::<AssociateAddress>(State::UndoDisassociateAddress)]),
        Stage::Verify,
        one::<ReleaseAddress>(State::ReleaseAddress).then::<AwaitEffects>("AwaitRelease", Pace::Read).irreversible(),
    ];
    Machine {
        comment: "Takes an Elastic IP out of DNS and off its holder, and releases it last.",
        reads: Reads::Ec2AndDns,
        stages,
    }
}

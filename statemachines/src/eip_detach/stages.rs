//! The one stage of `eip-detach`, with its undo.

use stepback_core::{Machine, Stage, one};
use stepback_ec2::actions::{AssociateAddress, AssociateAddressOp, DisassociateAddress, DisassociateAddressOp};

pub struct Stages {
    pub disassociate: Stage<DisassociateAddressOp, Stage<AssociateAddressOp>>,
}

impl Stages {
    pub fn add(machine: &mut Machine) -> Self {
        let undo = one::<AssociateAddress>("UndoDisassociateAddress");
        Self { disassociate: machine.reversible(one::<DisassociateAddress>("DisassociateAddress"), undo) }
    }
}

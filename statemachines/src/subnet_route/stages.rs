//! The stages of `subnet-route`, each with its undo. A plan uses one or the other.

use stepback_core::{Machine, one};
use stepback_ec2::actions::{AssociateRouteTable, DisassociateRouteTable, ReplaceRouteTableAssociation};

use crate::routing::MoveStages;

impl stepback_core::Stages for MoveStages {
    fn add(machine: &mut Machine) -> Self {
        Self {
            associate: machine.reversible(
                one::<AssociateRouteTable>("AssociateRouteTable"),
                one::<DisassociateRouteTable>("UndoAssociateRouteTable"),
            ),
            replace: machine.reversible(
                one::<ReplaceRouteTableAssociation>("ReplaceRouteTableAssociation"),
                one::<ReplaceRouteTableAssociation>("UndoReplaceRouteTableAssociation"),
            ),
        }
    }
}

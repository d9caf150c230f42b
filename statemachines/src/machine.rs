//! The words in which a workflow is described.

use stepback_action::{Action, Spec};
use stepback_model::plan::State;

use crate::retry::Pace;

pub struct Machine {
    pub comment: &'static str,
    pub reads: Reads,
    pub stages: Vec<Stage>,
}

/// Which services a workflow inspects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reads {
    Ec2,
    Ec2AndDns,
    Ec2AndBatch,
    Batch,
    Stack,
}

impl Reads {
    /// The functions of the states Resolve, Inspect and Verify.
    pub fn functions(self) -> [Spec; 3] {
        match self {
            Self::Ec2 | Self::Ec2AndDns | Self::Ec2AndBatch => {
                [stepback_ec2::Resolve::SPEC, stepback_ec2::Inspect::SPEC, stepback_ec2::Verify::SPEC]
            }
            Self::Batch => [
                stepback_batch::ResolveBatch::SPEC,
                stepback_batch::InspectBatch::SPEC,
                stepback_batch::VerifyBatch::SPEC,
            ],
            Self::Stack => [
                stepback_cloudformation::ResolveStack::SPEC,
                stepback_cloudformation::InspectStack::SPEC,
                stepback_cloudformation::VerifyStack::SPEC,
            ],
        }
    }

    /// The functions that add to Inspect's facts, in order.
    pub fn further(self) -> &'static [Spec] {
        match self {
            Self::Ec2AndDns => &[stepback_route53::InspectDns::SPEC],
            Self::Ec2AndBatch => &[stepback_batch::InspectSubnetUse::SPEC],
            Self::Stack => &[
                stepback_cloudformation::PreviewStack::SPEC,
                stepback_cloudformation::DiscardPreview::SPEC,
                stepback_ec2::InspectQuotas::SPEC,
            ],
            Self::Ec2 | Self::Batch => &[],
        }
    }

    /// How patiently it waits for what it inspects to settle.
    pub fn pace(self) -> Pace {
        match self {
            Self::Stack => Pace::Stack,
            _ => Pace::Read,
        }
    }
}

/// Stages run in order, and are undone in reverse.
pub enum Stage {
    /// A step, and its undos in the order in which they run.
    Undone(Step, Vec<Step>),
    /// A step that the undo of an earlier state takes back as well.
    CoveredBy(Step, State),
    /// From here on the change can only go forward.
    Irreversible(Step),
    /// A step that writes nothing to the account.
    Waiting(Step),
    Verify,
}

/// One state that takes its job, or jobs, from the plan. Without one it does nothing.
pub struct Step {
    pub state: State,
    pub function: Spec,
    /// Whether the plan may have several jobs for it, which then run side by side.
    pub is_map: bool,
    pub check: Option<Check>,
    pub uses_quota: bool,
    /// Whether the function answers with seconds to wait before it is asked again.
    pub is_timer: bool,
}

/// A state that is retried until the step's write has taken effect.
pub struct Check {
    pub name: &'static str,
    pub function: Spec,
    pub pace: Pace,
    /// Whether `NotFound` from it means that the step should run again.
    pub may_repeat_step: bool,
}

pub fn one<A: Action>(state: State) -> Step {
    Step { state, function: A::SPEC, is_map: false, check: None, uses_quota: false, is_timer: false }
}

pub fn each<A: Action>(state: State) -> Step {
    Step { is_map: true, ..one::<A>(state) }
}

impl Step {
    pub fn then<A: Action>(self, name: &'static str, pace: Pace) -> Self {
        Self { check: Some(Check { name, function: A::SPEC, pace, may_repeat_step: false }), ..self }
    }

    pub fn again_if_it_fails(self) -> Self {
        Self { check: self.check.map(|check| Check { may_repeat_step: true, ..check }), ..self }
    }

    pub fn using_quota(self) -> Self {
        Self { uses_quota: true, ..self }
    }

    pub fn timing(self) -> Self {
        Self { is_timer: true, ..self }
    }

    pub fn undone_by(self, undos: impl Into<Vec<Step>>) -> Stage {
        Stage::Undone(self, undos.into())
    }

    pub fn irreversible(self) -> Stage {
        Stage::Irreversible(self)
    }
}

//! `env-join` and `env-leave`, which differ only in their plans, and `env-resource`, which runs them for CloudFormation.

use serde_json::{Value, json};
use stepback_action::Action;
use stepback_cloudformation::{AnswerResource, AwaitStack, UpdateStack};
use stepback_model::plan::State;

use crate::machine::{Machine, Reads, Stage, one};
use crate::retry::{self, Pace};
use crate::task::{States, expression, task, with};
use crate::{frame, rounds};

pub fn join() -> Machine {
    machine("Lists a workload in a shared stack's parameters, and reads the stack's outputs once it has settled.")
}

pub fn leave() -> Machine {
    machine("Takes a workload off a shared stack's lists. A resource goes only with its last user.")
}

fn machine(comment: &'static str) -> Machine {
    let update = |state, wait| one::<UpdateStack>(state).then::<AwaitStack>(wait, Pace::Stack);
    let stages = vec![
        update(State::UpdateStack, "AwaitStack").undone_by([update(State::UndoUpdateStack, "AwaitStackAfterUndo")]),
        Stage::Verify,
        update(State::ShrinkStack, "AwaitShrunkStack").irreversible(),
    ];
    Machine { comment, reads: Reads::Stack, stages }
}

pub fn resource() -> Value {
    let mut states = States::new();
    let variables = with(rounds::variables(), json!({ "request": expression("$states.input.request") }));
    states.insert("Begin".into(), json!({ "Type": "Pass", "Assign": variables, "Next": "AnswerResource" }));
    let payload = with(rounds::payload(), json!({ "request": expression("$request") }));
    let answer = task(
        &AnswerResource::SPEC,
        "If it fails for good, recovery starts another execution.",
        payload,
        retry::urgently(),
    );
    rounds::add(&mut states, "AnswerResource", answer, "Answered");
    states.insert("Answered".into(), json!({ "Type": "Succeed" }));
    with(
        frame::machine(
            "Serves one request of Custom::StepbackEnvironment, and answers it before its ServiceTimeout.",
            states,
        ),
        json!({ "StartAt": "Begin" }),
    )
}

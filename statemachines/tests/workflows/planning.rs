//! Short ways to plan a request against hand-built facts, and to look at the plan.

use std::collections::BTreeSet;

use serde_json::json;
use stepback_core::{Machine, PlanContext, Planner, Undo};
use stepback_ec2::facts::Facts;
use stepback_model::error::Error;
use stepback_model::ids::LockKey;
use stepback_model::journal::Journal;
use stepback_model::plan::{Jobs, Plan, PlanView, Step};
use stepback_model::quota::Reservation;
use stepback_model::report::Engine;
use stepback_model::request::Request;
use stepback_statemachines::workflows;

#[track_caller]
pub fn request(text: &str) -> Request {
    workflows().request_from_bytes(text.as_bytes()).expect("a valid request")
}

fn planner_of(request: &Request) -> &'static dyn Planner {
    workflows().planner(&request.workflow).expect("a workflow with stages")
}

pub fn locks(text: &str, facts: &Facts) -> BTreeSet<LockKey> {
    let request = request(text);
    planner_of(&request).locks(&request, facts).expect("a workflow on EC2")
}

pub fn plan_beside(reservations: &[Reservation], text: &str, facts: &Facts) -> Result<Plan, Vec<Error>> {
    let request = request(text);
    let context =
        PlanContext { account: "123456789012", region: "eu-west-1", now: Default::default(), engine: Engine::Direct };
    let draft = planner_of(&request).plan(&request, facts, context).expect("a workflow on EC2");
    draft.finish(&workflows().machine(&request.workflow), &facts.quotas, reservations, workflows())
}

/// A plan, with the request that it is for.
pub struct Planned {
    plan: Plan,
    request: Request,
}

impl std::ops::Deref for Planned {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}

impl Planned {
    fn machine(&self) -> Machine {
        workflows().machine(&self.request.workflow)
    }

    fn jobs(&self) -> Jobs {
        self.machine().jobs(self)
    }

    pub fn view(&self) -> PlanView {
        self.machine().view(self)
    }

    pub fn undo_view(&self, journal: &Journal) -> PlanView {
        self.machine().undo_view(self, journal)
    }

    pub fn digest(&self) -> String {
        self.machine().digest(&json!({}), &self.steps)
    }

    /// The reasons to refuse an undo of what `journal` has recorded.
    pub fn undo_obstacles(&self, journal: &Journal, facts: &Facts) -> Vec<Error> {
        let undo = Undo { plan: self, journal, undone_first: &[], now: Default::default() };
        planner_of(&self.request).check_undo(&undo, facts, workflows()).expect("a workflow on EC2").obstacles
    }
}

/// Also checks what holds for every plan.
#[track_caller]
pub fn planned(text: &str, facts: &Facts) -> Planned {
    let facts = serde_json::from_value(json!(facts)).expect("facts that read back");
    let plan = Planned { plan: plan_beside(&[], text, &facts).expect("a plan"), request: request(text) };
    assert_eq!(serde_json::from_value::<Plan>(json!(*plan)).expect("a plan that reads back"), *plan);
    assert_eq!(serde_json::from_value::<Jobs>(json!(plan.jobs())).expect("jobs that read back"), plan.jobs());
    let mut keys = BTreeSet::new();
    for step in &plan.steps {
        assert!(step.needs.iter().all(|need| keys.contains(need)), "{} needs a later step", step.key());
        assert!(
            step.undo.iter().chain([&step.task]).all(|task| keys.insert(&task.key)),
            "{} is there twice",
            step.key()
        );
    }
    assert!(plan.steps.is_sorted_by_key(|step| step.irreversible), "irreversible steps come last");
    plan
}

#[track_caller]
pub fn refused(text: &str, facts: &Facts) -> Vec<Error> {
    plan_beside(&[], text, facts).expect_err("a refusal")
}

pub fn codes(reasons: &[Error]) -> Vec<&str> {
    reasons.iter().map(|reason| reason.code.as_str()).collect()
}

/// Each step's key, with the states that undo it after a `<`.
pub fn steps(plan: &Plan) -> Vec<String> {
    let undos = |step: &Step| step.undo.iter().map(|undo| format!(" < {}", undo.key.state())).collect::<String>();
    plan.steps.iter().map(|step| format!("{}{}", step.key(), undos(step))).collect()
}

/// The undos that the first job of `state` waits for.
pub fn awaited_by(plan: &Planned, state: &str) -> Vec<String> {
    plan.jobs()[state][0].after.iter().map(|prerequisite| prerequisite.undo.to_string()).collect()
}

#[track_caller]
pub fn assert_warns(plan: &Plan, words: &str) {
    assert!(plan.warnings.iter().any(|warning| warning.contains(words)), "{:?} lacks `{words}`", plan.warnings);
}

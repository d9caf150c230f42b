//! Mistakes of a workflow's author that compile, and that must not pass silently.

use stepback_asl::StateMachine;
use stepback_core::{
    Draft, Function, Machine, NewStep, PlanContext, Registry, Stages, Workflow, WorkflowEntry, Workflows, each, one,
};
use stepback_ec2::actions::{EnableDns, EnableDnsOp};
use stepback_ec2::facts::Facts;
use stepback_ec2::{Ec2, Query};
use stepback_model::op::Ref;
use stepback_model::report::Engine;
use stepback_model::request::{Common, Field};
use stepback_model::time::Timestamp;
use stepback_statemachines::{distribution, workflows};

fn op() -> EnableDnsOp {
    EnableDnsOp { vpc: Ref::Existing("vpc-1".into()) }
}

/// The codes with which a plan of these steps is refused.
fn refusal<const N: usize>(machine: &Machine, steps: [NewStep; N]) -> Vec<String> {
    let common = Common::default();
    let context = PlanContext { account: "", region: "", now: Timestamp::UNIX_EPOCH, engine: Engine::Sandbox };
    let mut draft = Draft::new(&common, &(), context);
    for step in steps {
        draft.add(step);
    }
    draft.finish(machine, &[], &[], workflows()).err().into_iter().flatten().map(|reason| reason.code).collect()
}

#[test]
fn a_step_that_would_never_run_refuses_the_plan() {
    let mut machine = Machine::default();
    let single = machine.reversible(one::<EnableDns>("Single"), one::<EnableDns>("UndoSingle"));
    let several = machine.reversible(each::<EnableDns>("Several"), each::<EnableDns>("UndoSeveral"));
    let (of_single, of_several) = (|item| single.step(Some(item), "", op()), |item| several.step(Some(item), "", op()));
    assert_eq!(refusal(&machine, [of_several("a"), of_several("b").undone_by(single.undo, "", op())]), [""; 0]);
    assert_eq!(refusal(&machine, [of_several("a"), of_several("a")]), ["InvalidPlan"]);
    assert_eq!(refusal(&machine, [of_single("a"), of_single("b")]), ["InvalidPlan"]);
    assert_eq!(refusal(&machine, [of_single("a").undone_by(several.undo, "", op())]), ["InvalidPlan"]);
}

stepback_model::declare! {
    /// Its stage has the name of a state that every machine has.
    struct Clash {
        /// Unused.
        flag: bool = Field::optional(),
    }
}

struct ClashingStages;

impl Stages for ClashingStages {
    fn add(machine: &mut Machine) -> Self {
        machine.irreversible(one::<EnableDns>("Publish"));
        Self
    }
}

impl Workflow for Clash {
    const NAME: &str = "clash";
    const SUMMARY: &str = "";
    const FAMILY: &str = "networks";
    type Service = Ec2;
    type Stages = ClashingStages;

    fn query(&self) -> Query {
        Query::default()
    }

    fn plan(&self, _: &mut Draft<'_, Facts>, _: &Self::Stages) {}
}

#[test]
#[should_panic(expected = "two states are named `Publish`")]
fn a_state_cannot_replace_another() {
    let registry = Registry::new(Workflows::new("test", [WorkflowEntry::of::<Clash>()]));
    StateMachine::named(&registry, "clash").map(StateMachine::definition);
}

#[test]
#[should_panic(expected = "there is a function named `EnableDns` already")]
fn a_function_cannot_hide_behind_another() {
    drop(distribution().registry().clone().in_one_binary("test", &[Function::of::<EnableDns>()]));
}

#[test]
#[should_panic(expected = "`subnet-route` calls `Open`, which is not in the registry")]
fn a_function_cannot_be_left_out() {
    StateMachine::named(&Registry::new(workflows().clone()), "subnet-route").map(StateMachine::functions);
}

//! The definitions and policies that an installation would have. A rehearsal makes a runner for each of
//! its trials, so each thread derives them only once.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;
use stepback_action::Spec;
use stepback_engine::{Definition, InvalidDefinition};
use stepback_model::place::Place;
use stepback_statemachines::{PARTITION_PLACEHOLDER, StateMachine};

pub struct Machine {
    pub text: String,
    parsed: OnceCell<Rc<Definition>>,
}

impl Machine {
    pub fn new(text: String) -> Rc<Self> {
        Rc::new(Self { text, parsed: OnceCell::new() })
    }

    pub fn definition(&self) -> Result<Rc<Definition>, InvalidDefinition> {
        let parsed = self.parsed.get().cloned().map_or_else(|| Definition::parse(&self.text).map(Rc::new), Ok)?;
        Ok(self.parsed.get_or_init(|| parsed).clone())
    }
}

/// A function's ARN, and the ARNs that the installation lists.
type PolicyKey = (String, Vec<String>);

thread_local! {
    /// The state machines, by ARN.
    static MACHINES: RefCell<BTreeMap<String, Rc<Machine>>> = RefCell::default();
    static POLICIES: RefCell<BTreeMap<PolicyKey, Arc<Value>>> = RefCell::default();
}

/// The installation's state machines, by ARN.
pub fn machines(place: &Place) -> BTreeMap<String, Rc<Machine>> {
    let with_arn = |machine: StateMachine| {
        let arn = place.state_machine_arn(machine);
        let derive = || Machine::new(substituted(machine.definition(), place));
        (arn.clone(), MACHINES.with_borrow_mut(|known| known.entry(arn).or_insert_with(derive).clone()))
    };
    StateMachine::all().map(with_arn).collect()
}

/// Fills in the placeholders, as a deployment does. Here a function's name is the prefix and its action's name.
fn substituted(definition: &str, place: &Place) -> String {
    let definition = definition.replace(PARTITION_PLACEHOLDER, &place.partition);
    let mut pieces = definition.split("${");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| text + &place.name(piece.replacen("Function}", "", 1)))
}

pub fn policy(spec: &Spec, place: &Place, listed_arns: &[String]) -> Arc<Value> {
    let key = (place.arn("lambda", format!("function:{}", place.name(spec.name))), listed_arns.to_vec());
    let derive = || {
        let machines: Vec<String> = StateMachine::all().map(|machine| machine.to_string()).collect();
        stepback_infra::deployed_policy(spec, place, &machines, listed_arns).into()
    };
    POLICIES.with_borrow_mut(|known| known.entry(key).or_insert_with(derive).clone())
}

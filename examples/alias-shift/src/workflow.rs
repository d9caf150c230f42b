//! The workflow: its fields, its stages and its plan.

use serde_json::{Value, json};
use stepback_cloudwatch::actions::AwaitAlarms;
use stepback_core::{Draft, Machine, Samples, Stage, Workflow, one, timer};
use stepback_model::ids::is_word;
use stepback_model::request::{Field, RollbackAlarms, format};
use stepback_model::time::Seconds;

use crate::alias::{Routing, Shift};
use crate::service::{Aliases, Facts};
use crate::update_alias::{SetRouting, UpdateAlias};

/// The states after the first shift: a wait, and then the next shift.
const LATER_STATES: [(&str, &str); 3] = [("AwaitBake1", "Shift2"), ("AwaitBake2", "Shift3"), ("AwaitBake3", "Shift4")];

stepback_model::declare! {
    /// Moves a Lambda alias to another version in steps.
    pub struct AliasShift {
        /// The function's name.
        pub function: String = Field::required("checkout").format(format::text_if(is_name, "write its name, and no ARN")),
        /// The alias that moves.
        pub alias: String = Field::required("live").format(format::text_if(is_name, "write its name, and no ARN")),
        /// The published version that it moves to.
        pub version: u32 = Field::required("42").format(format::count(1..=u32::MAX)),
        /// Up to three percentages of the traffic, which the new version gets in turn before it gets all.
        pub steps: Vec<u32> = Field::defaults_to(vec![10, 50])
            .format(format::list_up_to(LATER_STATES.len(), format::count(1..=99)).sorted()),
        /// How long each step is held, `1h` at most. The `rollback_alarms` are watched meanwhile.
        pub bake: Seconds = Field::defaults_to(Seconds::minutes(5)).format(format::duration_up_to(Seconds::minutes(60))).guard(),
    }
}

/// An ARN would give one alias a second lock, and Lambda takes a number for a version.
fn is_name(text: &str) -> bool {
    is_word(text, 64) && !text.bytes().all(|byte| byte.is_ascii_digit())
}

pub struct Stages {
    first: Stage<SetRouting, Stage<SetRouting>>,
    later: [(Stage<RollbackAlarms>, Stage<SetRouting>); LATER_STATES.len()],
}

impl stepback_core::Stages for Stages {
    fn add(machine: &mut Machine) -> Self {
        let first = machine.reversible(one::<UpdateAlias>("Shift1"), one::<UpdateAlias>("ShiftBack"));
        let later = LATER_STATES.map(|(bake, shift)| {
            (machine.waiting(timer::<AwaitAlarms>(bake)), machine.covered_by(one::<UpdateAlias>(shift), first.undo))
        });
        Self { first, later }
    }
}

impl Workflow for AliasShift {
    const NAME: &str = "alias-shift";
    const SUMMARY: &str = "Moves a Lambda alias to another version in steps. A failure sends all traffic back at once.";
    const FAMILY: &str = "aliases";

    type Service = Aliases;
    type Stages = Stages;

    fn query(&self) -> Shift {
        Shift { function: self.function.clone(), alias: self.alias.clone(), version: self.version.to_string() }
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) {
        let (alias, new_version) = (self.query(), self.version.to_string());
        let Some(before) = self.check(draft) else { return };
        draft.plan.outputs = json!({ "version": new_version, "previous_version": before.version });
        if *before == Routing::all_to(&new_version) {
            return;
        }
        draft.uses(&alias);
        draft.check_unmanaged(format_args!("Alias `{alias}`"), draft.facts.manager.as_ref());
        let split = |percent: &u32| Routing {
            weights: [(new_version.clone(), f64::from(*percent) / 100.0)].into(),
            ..before.clone()
        };
        let routings: Vec<Routing> = self.steps.iter().map(split).chain([Routing::all_to(&new_version)]).collect();
        let point = |to: &Routing| format!("Point `{alias}` at {to}");
        let set =
            |from: &[Routing], to: &Routing| SetRouting { shift: alias.clone(), from: from.to_vec(), to: to.clone() };

        let first = stages.first.step(None, point(&routings[0]), set(std::slice::from_ref(before), &routings[0]));
        draft.add(first.undone_by(stages.first.undo, point(before), set(&routings, before)));
        // AwaitAlarms watches the request's `rollback_alarms`, or only waits if there are none.
        let watch = RollbackAlarms { names: Vec::new(), period: self.bake };
        for (pair, (bake, shift)) in routings.windows(2).zip(&stages.later) {
            draft.add(bake.step(None, format!("Hold that for {}", self.bake), watch.clone()));
            draft.add(shift.step(None, point(&pair[1]), set(&pair[..1], &pair[1])));
        }
    }

    fn sample_outputs(_: &Samples<'_>) -> Value {
        json!({ "version": "2", "previous_version": "1" })
    }
}

impl AliasShift {
    /// Gives every reason to refuse the request, and the alias's routing if there is an alias.
    fn check<'a>(&self, draft: &mut Draft<'a, Facts>) -> Option<&'a Routing> {
        let (alias, new_version, facts) = (self.query(), self.version.to_string(), draft.facts);
        let Some(routing) = facts.alias.as_ref().map(|found| &found.routing) else {
            draft.missing("AliasNotFound", format!("Alias `{alias}`"));
            return None;
        };
        if !routing.weights.is_empty() {
            let message = format!("Alias `{alias}` is split already: it points at {routing}");
            draft.refuse("AlreadySplit", message, "Finish or take back that shift first");
        }
        let is_split = !self.steps.is_empty() && routing.version != new_version;
        match facts.versions.get(&new_version) {
            None => draft.missing("VersionNotFound", format!("Version {new_version} of `{}`", self.function)),
            Some(new)
                if is_split && (routing.version == "$LATEST" || facts.versions.get(&routing.version) != Some(new)) =>
            {
                let message = "To share traffic, both versions must be published, with one role and dead-letter queue";
                draft.refuse("CannotSplit", message, "Set `steps: []` to move all traffic at once");
            }
            Some(_) => {}
        }
        Some(routing)
    }
}

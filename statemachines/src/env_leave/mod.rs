//! `env-leave` takes a workload off a shared stack's lists. The stack then deletes what no other workload needs.

mod done;
mod fields;

pub use fields::EnvLeave;
use serde_json::Value;
use stepback_cloudformation::{CloudFormation, Facts, Intent, Query};
use stepback_core::{Draft, FurtherRead, Workflow};
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};

use crate::shared_stack::{self, Stages};

impl Workflow for EnvLeave {
    const NAME: &'static str = "env-leave";
    const SUMMARY: &'static str =
        "Takes a workload off a shared stack's lists. A resource goes only with its last user.";
    const FAMILY: &'static str = shared_stack::FAMILY;
    const FURTHER_READS: &'static [FurtherRead] = shared_stack::FURTHER_READS;

    type Service = CloudFormation;
    type Stages = Stages;

    fn query(&self) -> Query {
        let Self { stack, workload, claim } = self.clone();
        Query { stack, workload, intent: Intent::Leave, outputs: Vec::new(), claim }
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) {
        // If the stack is gone, there is nothing left to leave.
        let Some(stack) = &draft.facts.stack else { return };
        shared_stack::check_stack(draft, &self.query(), stack);
        shared_stack::plan_edit(draft, stack, stages);
    }
}

impl Footprint for EnvLeave {
    fn footprint(fields: &Value, copy: &mut ToCopy) {
        copy.parts.extend([AccountPart::Servers, AccountPart::Dns]);
        copy.stack(&fields["stack"]);
    }
}

//! `env-join` lists a workload in a shared stack, which then creates whatever that workload is the first to need.

mod done;
mod fields;
mod template;

pub use fields::EnvJoin;
use serde_json::{Value, json};
use stepback_cloudformation::{ALIASES, CloudFormation, Facts, Intent, ListEntry, Query};
use stepback_core::{Draft, FurtherRead, Samples, Workflow};
use stepback_rehearsal::{AccountPart, Footprint, ToCopy};

use crate::shared_stack::{self, Stages};

impl Workflow for EnvJoin {
    const NAME: &'static str = "env-join";
    const SUMMARY: &'static str =
        "Lists a workload in a shared stack's parameters, and reads the stack's outputs once it has settled.";
    const FAMILY: &'static str = shared_stack::FAMILY;
    const FURTHER_READS: &'static [FurtherRead] = shared_stack::FURTHER_READS;

    type Service = CloudFormation;
    type Stages = Stages;

    fn query(&self) -> Query {
        let entry = |list: &str, alias| ListEntry { parameter: list.into(), workload: self.workload.clone(), alias };
        let aliases = self.aliases.iter().map(|alias| entry(ALIASES, Some(alias.clone())));
        Query {
            stack: self.stack.clone(),
            workload: self.workload.clone(),
            intent: Intent::Join(self.uses.iter().map(|list| entry(list, None)).chain(aliases).collect()),
            outputs: self.outputs.clone(),
            claim: self.claim.clone(),
        }
    }

    fn plan(&self, draft: &mut Draft<'_, Facts>, stages: &Stages) {
        let Some(stack) = &draft.facts.stack else {
            return draft.missing("StackNotFound", format_args!("Stack `{}`", self.stack));
        };
        shared_stack::check_stack(draft, &self.query(), stack);
        template::check_version(draft, stack, self.min_version.as_deref());
        template::check_outputs(draft, stack);
        shared_stack::plan_edit(draft, stack, stages);
    }

    fn sample_outputs(samples: &Samples<'_>) -> Value {
        samples.map_of_listed("outputs", json!(Samples::ANYTHING))
    }
}

impl Footprint for EnvJoin {
    fn footprint(fields: &Value, copy: &mut ToCopy) {
        copy.parts.extend([AccountPart::Servers, AccountPart::Dns]);
        copy.stack(&fields["stack"]);
    }
}

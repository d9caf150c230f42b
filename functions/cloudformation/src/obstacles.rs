//! The reasons to refuse a request that show without a change set. No change set is made while there are any.

use std::collections::BTreeSet;

use stepback_model::error::Error;
use stepback_model::report::Engine;

use crate::facts::StackFacts;
use crate::query::{Intent, Query};

impl StackFacts {
    /// Every reason why the stack cannot serve this request as it is.
    pub fn obstacles(&self, query: &Query, engine: Engine) -> Vec<Error> {
        let (name, status, has_edit) = (self.id.short(), &self.status, !self.planned.edit.is_empty());
        let mut found = Vec::new();
        let mut refuse = |code, message: String, hint: &str| found.push(Error::conflict(code, message).hint(hint));
        for parameter in self.needed_parameters(query) {
            if let Some(why) = self.parameters.obstacle(parameter) {
                let message =
                    format!("The parameter `{parameter}` of stack `{name}` {why}. {}", self.describe_version());
                refuse("MissingParameter", message, "Deploy a template that has it as a plain list");
            }
        }
        if engine != Engine::Direct && !self.has_role && (has_edit || query.intent != Intent::Leave) {
            let message =
                format!("Stack `{name}` has no service role, so it would be updated with the function's own rights");
            let role = self.offered_role.as_deref().unwrap_or("ROLE");
            let hint = format!("Update it once with `--role-arn {role}`, or use `--engine direct`");
            refuse("NoServiceRole", message, &hint);
        }
        if has_edit && self.has_language_extensions {
            let message =
                format!("Stack `{name}` uses `AWS::LanguageExtensions`, with which new parameter values may not apply");
            refuse("UnsupportedTransform", message, "Deploy the template without that transform");
        }
        if !self.is_updatable() && (has_edit || status.starts_with("ROLLBACK") || status.starts_with("DELETE")) {
            let hint = match status.as_str() {
                "UPDATE_ROLLBACK_FAILED" => "Run `aws cloudformation continue-update-rollback` first",
                _ => "Repair the stack first",
            };
            refuse("StackNotUpdatable", format!("Stack `{name}` is {status}, and cannot be updated"), hint);
        }
        found
    }

    /// The parameters that have to be readable lists.
    fn needed_parameters<'a>(&'a self, query: &'a Query) -> BTreeSet<&'a String> {
        let mut needed = self.planned.edit.parameters();
        match &query.intent {
            Intent::Join(entries) => needed.extend(entries.iter().map(|entry| &entry.parameter)),
            Intent::Leave if needed.is_empty() && self.planned.claims.holders.is_empty() => {}
            // The workload may also be in a list that cannot be read.
            Intent::Leave => needed.extend(self.parameters.0.keys()),
        }
        needed
    }
}

//! What a rehearsal was of, and the command that plays one of its trials again.

use std::path::Path;

use stepback_model::report::Engine;
use stepback_model::request::Workflow;
use stepback_model::time::Timestamp;
use stepback_rehearsal::{Subject, Trial};

use crate::args::Global;

pub struct Setting {
    pub workflow: Workflow,
    pub account: String,
    pub region: String,
    pub at: Timestamp,
    /// Where the rehearsal differs from the real thing.
    pub notes: Vec<String>,
    pub options: Global,
    file: String,
}

impl Setting {
    pub fn new(options: &Global, file: &Path, Subject { account, request }: &Subject, notes: Vec<String>) -> Self {
        Self {
            workflow: request.workflow(),
            account: account.id.clone(),
            region: account.region.clone(),
            at: account.clock,
            notes,
            options: options.clone(),
            file: file.display().to_string(),
        }
    }

    pub fn whereabouts(&self) -> String {
        let kind = if self.options.engine == Engine::Sandbox { "the sandbox's" } else { "a copy of" };
        format!("{kind} account {} in {}", self.account, self.region)
    }

    pub fn replay(&self, trial: &Trial) -> String {
        let Global { engine, profile, prefix, .. } = &self.options;
        let mut words = format!("rehearse {} --only {} --at {}", quoted(&self.file), quoted(&trial.recipe()), self.at);
        words.extend(profile.iter().map(|profile| format!(" --profile {}", quoted(profile))));
        engine.command(&words, &self.region, prefix)
    }
}

/// For a shell.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@,+".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

//! All that can be installed, or run on a laptop: workflows, and the functions that they call.

use serde_json::Value;

use crate::action::Function;
use crate::workflow::Workflow;
use crate::workflows::{Entry, Workflows};

/// A program for Lambda. Each of its functions is deployed apart, with the same code.
#[derive(Clone)]
pub struct Binary {
    pub name: &'static str,
    pub functions: Vec<Function>,
}

/// A state machine that takes no requests itself, and starts workflows for some other caller.
#[derive(Clone, Copy)]
pub struct Companion {
    pub name: &'static str,
    /// The workflows that it starts. It is installed along with the first.
    pub starts: &'static [&'static str],
    pub definition: fn() -> Value,
}

/// The workflows of one build of stepback, with their functions.
#[derive(Clone)]
pub struct Registry {
    pub workflows: Workflows,
    pub companions: Vec<Companion>,
    pub binaries: Vec<Binary>,
}

impl Registry {
    pub fn new(workflows: Workflows) -> Self {
        Self { workflows, companions: Vec::new(), binaries: Vec::new() }
    }

    /// Gives the command another name.
    #[must_use]
    pub fn for_program(mut self, name: &'static str) -> Self {
        self.workflows.program = name;
        self
    }

    #[must_use]
    pub fn with_workflow<W: Workflow>(mut self) -> Self {
        self.workflows.add(Entry::of::<W>());
        self
    }

    /// Adds functions, and moves all into one binary. Shared functions such as Plan must know every workflow, so the
    /// stock binaries will not do for a build that adds its own.
    #[must_use]
    pub fn in_one_binary(mut self, name: &'static str, added: &[Function]) -> Self {
        self.binaries = vec![Binary { name, functions: self.functions().chain(added).copied().collect() }];
        self
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.binaries.iter().flat_map(|binary| &binary.functions)
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions().find(|function| function.spec.name == name)
    }
}

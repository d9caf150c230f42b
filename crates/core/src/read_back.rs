//! Reads what a finished change has written, with the code by which its functions read it.

use futures::future::LocalBoxFuture;
use stepback_model::effect::{Observed, Property};
use stepback_model::error::Result;
use stepback_model::request::Request;

use crate::context::Context;

/// Reads the values of those of the properties that are its own. The request is the one whose change wrote them.
///
/// A function has it, and not a workflow, because every program for Lambda holds the code of every workflow.
pub type ReadBack =
    for<'a> fn(&'a Context, &'a Request, &'a [&'a Property]) -> LocalBoxFuture<'a, Result<Box<dyn Observed>>>;

/// What has been read back. Facts answer only for the properties that they were read for, because a service takes
/// a resource that it has not seen for one that is gone.
#[derive(Default)]
pub struct Readings(Vec<(Vec<Property>, Box<dyn Observed>)>);

impl Readings {
    pub fn add(&mut self, properties: &[&Property], facts: Box<dyn Observed>) {
        self.0.push((properties.iter().copied().cloned().collect(), facts));
    }

    fn about(&self, property: &Property) -> impl Iterator<Item = &dyn Observed> {
        self.0.iter().filter(move |(asked, _)| asked.contains(property)).map(|(_, facts)| &**facts)
    }
}

impl Observed for Readings {
    fn value(&self, property: &Property) -> Option<Option<String>> {
        self.about(property).find_map(|facts| facts.value(property))
    }

    fn holds(&self, property: &Property, value: Option<&str>) -> Option<bool> {
        self.about(property).find_map(|facts| facts.holds(property, value))
    }
}

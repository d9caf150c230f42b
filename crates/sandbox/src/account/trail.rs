//! The latest writes, as the account stores them for CloudTrail.

use std::collections::VecDeque;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::iam::Caller;

const MOST_KEPT: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trail(pub VecDeque<Event>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub number: u64,
    pub at: Timestamp,
    pub action: String,
    pub role: String,
    pub session: String,
    pub resources: Vec<String>,
    pub error: Option<String>,
}

impl Trail {
    pub fn record(
        &mut self,
        at: Timestamp,
        caller: &Caller,
        action: &str,
        resources: Vec<String>,
        error: Option<&str>,
    ) {
        let number = self.0.back().map_or(0, |last| last.number.wrapping_add(1));
        let (role, session, error) = (caller.role.clone(), caller.session.clone(), error.map(str::to_owned));
        self.0.push_back(Event { number, at, action: action.to_owned(), role, session, resources, error });
        self.0.drain(..self.0.len().saturating_sub(MOST_KEPT));
    }
}

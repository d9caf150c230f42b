//! The data of a change: its request, its plan, the journal of what it has written, and its result.
//!
//! Everything here is pure, and names no workflow and no service's resources. Those are stored as names and JSON,
//! so any build of stepback can read what any other has written.

pub mod audit;
pub mod change;
pub mod checks;
pub mod destination;
pub mod effect;
pub mod error;
pub mod facts;
pub mod ids;
pub mod journal;
pub mod names;
pub mod op;
pub mod outage;
pub mod place;
pub mod placeholders;
pub mod plan;
pub mod quota;
pub mod report;
pub mod request;
pub mod revert;
pub mod tags;
pub mod text;
pub mod time;
pub mod vocabulary;

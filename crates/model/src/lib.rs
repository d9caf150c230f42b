//! What stepback reasons about: requests, facts, plans, journals and results.
//!
//! Everything here is pure. Functions read AWS into [`facts::Facts`], a [`planner`] turns facts and
//! a request into a [`plan::Plan`], and the [`journal`] of what was written becomes a
//! [`report::Report`].

pub mod batch;
pub mod batch_op;
pub mod change;
pub mod effect;
pub mod error;
pub mod facts;
pub mod ids;
pub mod inventory;
pub mod janitor;
pub mod journal;
pub mod network_op;
pub mod op;
pub mod outage;
pub mod place;
pub mod plan;
pub mod planner;
pub mod quota;
pub mod report;
pub mod request;
pub mod stack;
pub mod tags;
pub mod text;
pub mod time;

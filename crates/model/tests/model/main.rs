//! Requests, journals, results and planners, from hand-built input.

mod account;
mod addresses;
mod bad_input;
mod batch;
mod egress;
mod expires_by;
mod journal;
mod network_requests;
mod reference;
mod report;
mod round_trip;
mod stacks;
mod stored_requests;
mod time;
mod transactions;
mod undo;

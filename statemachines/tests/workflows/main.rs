//! Requests, plans, journals and undo checks of the stock workflows, from hand-built input.

mod account;
mod addresses;
mod egress;
mod journal;
mod planning;
mod undo;
mod bad_input;
mod batch;
mod network_requests;
mod reference;
mod report;
mod round_trip;
mod stored_requests;
mod transactions;

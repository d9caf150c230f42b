//! Runs a request on the sandbox under faults, and checks stepback's promises from the account and
//! its call log. The product's own report is only ever the claim that is checked.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

mod batch;
mod bill;
mod due;
mod examine;
mod goal;
mod harm;
mod inventory;
mod network;
mod observation;
pub mod paths;
mod planned;
mod promises;
mod recipe;
pub mod rehearsal;
mod service;
mod sites;
mod stack;
pub mod sweep;
mod trial;
mod workers;

pub use bill::Bill;
pub use due::check_due;
pub use examine::{Breach, examine};
pub use goal::check_goal;
pub use harm::{Harm, check_losses, harms, is_managed, records_naming, unimplied};
pub use inventory::{Difference, differences};
pub use observation::{Observation, ledger_of, report_of};
pub use promises::{Promise, Violation, check, check_one_writer};
pub use service::{check_service, check_service_accepting};
pub use trial::{Aftermath, ID, Meddling, Stop, Subject, Trial, Undo};

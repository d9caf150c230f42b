//! `sandbox show`, `sandbox reset`, and the saved account under any other command.

use jiff::Timestamp;
use serde_json::json;
use stepback_client::Result;
use stepback_local::Simulation;
use stepback_sandbox::Account;

use super::Access;
use crate::args::Global;
use crate::render::account::{Part, lines};
use crate::session::{Session, simulate};
use crate::status::Status;
use crate::store::{self, Store};
use crate::terminal;

/// The saved account. Whoever has the store knows that no execution of an earlier process still runs.
pub async fn open(options: &Global, store: Option<&Store>) -> Result<(Simulation, Session)> {
    let simulation = simulate(store::load(Timestamp::now())?, &options.weather);
    let session = Session::simulated(options, &simulation);
    if store.is_some() {
        simulation.sandbox().set_faults([]);
        for head in session.ledger.open_heads().await? {
            simulation.sandbox().note_execution(&head.owner, "ABORTED");
        }
        simulation.sandbox().set_faults(options.weather.faults.clone());
    }
    Ok((simulation, session))
}

pub(super) async fn in_saved(
    options: &Global,
    access: Access,
    work: impl AsyncFnOnce(&Session) -> Result<Status>,
) -> Result<Status> {
    let store = (access == Access::Write).then(Store::lock).transpose()?;
    let (simulation, session) = open(options, store.as_ref()).await?;
    let status = work(&session).await;
    for fault in simulation.sandbox().idle_faults() {
        terminal::note([format!("warning: The fault `{fault}` struck no call")]);
    }
    store.map_or(Ok(()), |store| simulation.with_account(|account| store.save(account))).and(status)
}

fn heading(account: &Account) -> String {
    format!("account {} in {}, engine sandbox", account.id, account.region)
}

fn print_json(account: &Account) {
    let Account { id, region, clock, quotas, resources, events, .. } = account;
    terminal::print_json(&json!({
        "engine": "sandbox", "account": id, "region": region, "clock": clock, "quotas": quotas, "resources": resources, "events": events,
    }));
}

pub fn show(options: &Global) -> Result<Status> {
    let account = simulate(store::load(Timestamp::now())?, &options.weather).with_account(|account| account.clone());
    if options.json {
        print_json(&account);
    } else {
        terminal::print([format!("Simulated {}", heading(&account))].into_iter().chain(lines(&account, &Part::ALL)));
    }
    Ok(0)
}

pub fn reset(options: &Global) -> Result<Status> {
    let account = store::new_account()?;
    Store::lock()?.save(&account)?;
    if options.json {
        print_json(&account);
    } else {
        terminal::print([format!("Reset to the sample: {}", heading(&account))]);
    }
    Ok(0)
}

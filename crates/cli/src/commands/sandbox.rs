//! `sandbox show` and `sandbox reset`.

use jiff::Timestamp;
use serde_json::json;
use stepback_client::Result;
use stepback_sandbox::Account;

use crate::options::Options;
use crate::render::account::{Part, lines, whereabouts};
use crate::status::Status;
use crate::store::{self, Store};
use crate::terminal;

fn print_json(account: &Account) {
    let Account { id, region, clock, quotas, resources, events, .. } = account;
    terminal::print_json(&json!({
        "engine": "sandbox", "account": id, "region": region, "clock": clock, "quotas": quotas, "resources": resources, "events": events,
    }));
}

pub fn show(options: &Options) -> Result<Status> {
    let account =
        options.simulate(store::load(&options.settings, Timestamp::now())?).with_account(|account| account.clone());
    if options.json {
        print_json(&account);
    } else {
        terminal::print(
            [format!("Simulated {}", whereabouts(&account))].into_iter().chain(lines(&account, &Part::ALL)),
        );
    }
    Ok(0)
}

pub fn reset(options: &Options) -> Result<Status> {
    let account = options.settings.sample_account(Timestamp::now())?;
    Store::lock()?.save(&account)?;
    if options.json {
        print_json(&account);
    } else {
        terminal::print([format!("Reset to the sample: {}", whereabouts(&account))]);
    }
    Ok(0)
}

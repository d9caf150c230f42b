//! Requests with the accounts that they are swept on. Together they reach every state that writes.

use serde_json::{Value, json};
use stepback_rehearsal::Subject;
use stepback_sandbox::Account;
use stepback_sandbox::resources::Resources;
use stepback_sandbox::sample::*;

use crate::edits::{DEFAULT, route, share_a_table_with_an_endpoint};
use crate::stage::{
    attach_web, disable, distribution, enable, lagging, on_stage_with, pause, sample_account, with, workflows,
};

pub fn subject_on(account: Account, request: &Value) -> Subject {
    Subject { distribution: distribution(), account, request: workflows().request(request).unwrap() }
}

/// A request for the sample account, after the `earlier` requests have run on it and `edit` has altered it.
pub fn subject(earlier: &[Value], edit: fn(&mut Resources), request: Value) -> Subject {
    let account = on_stage_with(sample_account(), lagging(0), async |stage| {
        for request in earlier {
            stage.done(request.clone()).await;
        }
        stage.simulation.edit(edit);
        pause(3600).await;
        stage.simulation.with_account(|account| account.clone())
    });
    subject_on(account, &request)
}

pub fn attach_new() -> Subject {
    subject(&[], |_| {}, attach_web())
}

/// Takes an address from one instance, displaces another's, replaces a record and moves an expiry.
pub fn attach_moving() -> Subject {
    let dns = json!({ "hosted_zone": "example.com", "record": "api.example.com", "ttl": 30 });
    let request =
        json!({ "workflow": "eip-attach", "name": "web", "target": API, "from": WEB, "dns": dns, "expires": "7d" });
    subject(&[with(attach_web(), json!({ "expires": "1d" }))], |_| {}, request)
}

pub fn release() -> Subject {
    subject(&[attach_web()], |_| {}, json!({ "workflow": "eip-release", "name": "web" }))
}

pub fn enable_two_zones() -> Subject {
    subject(&[], |_| {}, enable(&[APP_A, APP_B]))
}

/// Reuses a gateway and gives it an expiry, replaces a route, and gives two subnets tables of their own.
pub fn enable_rerouting() -> Subject {
    let request =
        with(enable(&[APP_B, DATA_A, DATA_B]), json!({ "gateways": "single", "replace_route": true, "expires": "7d" }));
    subject(&[enable(&[APP_A])], |resources| route(resources, APP_B_TABLE, DEFAULT, "tgw-0c000000000000001"), request)
}

pub fn disable_releasing() -> Subject {
    subject(&[enable(&[APP_A, APP_B])], |_| {}, with(disable(&[APP_A, APP_B]), json!({ "release_addresses": true })))
}

/// One of two subnets on a table loses its egress, so it needs a table of its own, and the gateway stays.
pub fn disable_shared() -> Subject {
    subject(&[enable(&[DATA_B, CACHE_B])], |_| {}, disable(&[DATA_B]))
}

/// Two subnets leave a shared table, and each copy must first get its endpoint and its propagation.
pub fn enable_copying() -> Subject {
    subject(&[], share_a_table_with_an_endpoint, enable(&[DATA_A, DATA_B]))
}

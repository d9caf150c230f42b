//! Which account and installation a client talks to.

use stepback_model::place::DEFAULT_PREFIX;
use stepback_model::report::Engine;
use stepback_model::time::{Seconds, Timestamp};
use stepback_rehearsal::Distribution;
use stepback_sandbox::{Account, shop};

use crate::error::{Error, Result};

/// How far a simulated account's reads lag behind its writes, unless you say otherwise.
pub const DEFAULT_LAG: Seconds = Seconds(3);

/// Which account and installation a [`Client`](crate::Client) talks to, and where its changes run.
#[derive(Clone)]
pub struct Settings {
    /// The workflows that the client can run, and the services that they add to the sandbox.
    pub distribution: Distribution,
    /// Where changes run: on Step Functions, in this process, or on a simulated account.
    pub engine: Engine,
    /// The AWS profile. If it is set, credentials come from that profile and from nowhere else.
    pub profile: Option<String>,
    /// The AWS region. If it is not set, the SDK's usual settings give it.
    pub region: Option<String>,
    /// The installation's name prefix.
    pub prefix: String,
}

impl Settings {
    /// The settings for this engine, with the stock workflows and the default profile, region and prefix.
    pub fn new(engine: Engine) -> Self {
        Self {
            distribution: stepback_statemachines::distribution(),
            engine,
            profile: None,
            region: None,
            prefix: DEFAULT_PREFIX.to_owned(),
        }
    }

    /// Makes the account that a new sandbox starts with.
    pub fn sample_account(&self, now: Timestamp) -> Result<Account> {
        let mut account = shop::account(now).map_err(|why| Error::new(why, "Check the time"))?;
        self.distribution.services().add_samples(&mut account);
        Ok(account)
    }
}

//! Which account and installation a client talks to.

use stepback_model::place::DEFAULT_PREFIX;
use stepback_model::report::Engine;

/// Which account and installation a [`Client`](crate::Client) talks to, and where its changes run.
#[derive(Clone, Debug)]
pub struct Settings {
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
    /// The settings for this engine, with the default profile, region and prefix.
    pub fn new(engine: Engine) -> Self {
        Self { engine, profile: None, region: None, prefix: DEFAULT_PREFIX.to_owned() }
    }
}

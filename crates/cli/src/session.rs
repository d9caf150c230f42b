//! A client, with the options of the command that uses it.

use stepback_client::{Client, Event, Result, Settings};
use stepback_local::Simulation;
use stepback_model::report::Engine;
use stepback_model::time::Seconds;
use stepback_sandbox::{Account, Conditions};

use crate::args::{Global, Weather};
use crate::terminal;

pub const USUAL_LAG: Seconds = Seconds(3);

pub struct Session {
    pub options: Global,
    pub client: Client,
}

impl std::ops::Deref for Session {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

pub fn simulate(account: Account, weather: &Weather) -> Simulation {
    let lag = weather.lag.unwrap_or(USUAL_LAG).duration();
    let simulation =
        Simulation::new(account, Conditions { seed: weather.seed.unwrap_or(0), lag, ..Conditions::default() });
    simulation.sandbox().set_faults(weather.faults.clone());
    simulation
}

fn show(event: &Event) {
    terminal::note([match event {
        Event::Progress(line) => line.clone(),
        Event::Install(event) => event.to_string(),
        Event::Warning(warning) => format!("warning: {warning}"),
    }]);
}

impl Session {
    pub fn simulated(options: &Global, simulation: &Simulation) -> Self {
        let options = Global { engine: Engine::Sandbox, ..options.clone() };
        Self { client: Client::simulated(options.settings(), simulation).on_event(show), options }
    }

    pub async fn real(options: &Global) -> Result<Self> {
        Ok(Self { client: Client::connect(options.settings()).await?.on_event(show), options: options.clone() })
    }

    pub fn confirm(&self, question: &str) -> Result<()> {
        if self.options.asks() { terminal::confirm(&format!("{question} ({})?", self.whereabouts())) } else { Ok(()) }
    }
}

impl Global {
    pub fn asks(&self) -> bool {
        !self.yes && self.engine != Engine::Sandbox
    }

    fn settings(&self) -> Settings {
        let Self { engine, profile, region, prefix, .. } = self.clone();
        Settings { engine, profile, region, prefix }
    }
}

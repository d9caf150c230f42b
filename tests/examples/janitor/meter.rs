//! Real time and memory, as Linux reports them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use stepback_local::Simulation;

use crate::Result;

/// The unit of `/proc`'s times.
const TICKS_PER_SECOND: f64 = 100.0;
const BETWEEN_SAMPLES: Duration = Duration::from_millis(1);
/// Taking a lock that is free needs far less time than this.
const NOTICEABLE_WAIT: Duration = Duration::from_micros(20);

#[derive(Serialize, Deserialize)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub sandbox_seconds: f64,
    pub peak_kib: u64,
}

pub struct Meter {
    cpu_seconds: f64,
    is_over: Arc<AtomicBool>,
    sampler: JoinHandle<f64>,
}

/// The processor time of this thread, which runs everything but the sampler.
fn cpu_seconds() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/thread-self/stat")?;
    let (_, fields) = stat.rsplit_once(')').ok_or("the thread's status has no name")?;
    let user_and_system = fields.split_whitespace().skip(11).take(2).filter_map(|ticks| ticks.parse::<f64>().ok());
    Ok(user_and_system.sum::<f64>() / TICKS_PER_SECOND)
}

fn peak_kib() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("the status has no peak")?;
    Ok(peak.trim_end_matches("kB").trim().parse()?)
}

/// The share of the time for which the sandbox is locked, which it is exactly while it works.
fn locked_share(simulation: &Simulation, is_over: &AtomicBool) -> f64 {
    let (start, mut locked) = (Instant::now(), Duration::ZERO);
    while !is_over.load(Ordering::Relaxed) {
        let previous = Instant::now();
        thread::sleep(BETWEEN_SAMPLES);
        let asked = Instant::now();
        drop(simulation.sandbox());
        if asked.elapsed() > NOTICEABLE_WAIT {
            locked += previous.elapsed();
        }
    }
    locked.div_duration_f64(start.elapsed())
}

impl Meter {
    pub fn start(simulation: &Simulation) -> Result<Self> {
        let (simulation, is_over) = (simulation.clone(), Arc::new(AtomicBool::new(false)));
        let signal = is_over.clone();
        let sampler = thread::spawn(move || locked_share(&simulation, &signal));
        Ok(Self { cpu_seconds: cpu_seconds()?, is_over, sampler })
    }

    pub fn stop(self) -> Result<Usage> {
        let cpu_seconds = cpu_seconds()? - self.cpu_seconds;
        self.is_over.store(true, Ordering::Relaxed);
        let share = self.sampler.join().map_err(|_| "the sampler has failed")?;
        Ok(Usage { cpu_seconds, sandbox_seconds: cpu_seconds * share, peak_kib: peak_kib()? })
    }
}

//! The janitor's benchmark: runs it on accounts of two sizes, and fails if its work grows too fast or it
//! touches the wrong thing. Each run is a process of its own, so that its memory can be measured.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

mod account;
mod criteria;
mod meter;
mod run;

use std::process::{Command, ExitCode, Stdio};

use stepback_local::{Time, block_on};

use crate::run::Figures;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Cell = fn(&Figures) -> String;

const SMALL: usize = 1_000;
const LARGE: usize = 10_000;

const ROWS: [(&str, Cell); 19] = [
    ("Resources", |of| of.resources.to_string()),
    ("Deletions allowed", |of| of.allowed.to_string()),
    ("Deleted, with their parts", |of| of.gone.len().to_string()),
    ("Due, and left for later", |of| of.remaining.to_string()),
    ("Kept", |of| of.kept.to_string()),
    ("Pages in EC2", |of| of.pages.to_string()),
    ("Janitor's reads of EC2", |of| of.calls.survey_ec2.to_string()),
    ("Janitor's reads of reverse DNS", |of| of.calls.reverse_dns.to_string()),
    ("Janitor's reads of Batch and ECS", |of| of.calls.survey_batch.to_string()),
    ("Janitor's reads of tags", |of| of.calls.survey_tags.to_string()),
    ("Deletions' reads of AWS", |of| of.calls.deletions.to_string()),
    ("Ledger reads", |of| of.calls.ledger.to_string()),
    ("Throttled calls, besides", |of| of.calls.throttled.to_string()),
    ("CPU time", |of| format!("{:.1} s", of.usage.cpu_seconds)),
    ("  in the sandbox, by sampling", |of| format!("{:.1} s", of.usage.sandbox_seconds)),
    ("Peak memory", |of| format!("{} MiB", of.usage.peak_kib / 1024)),
    ("Simulated time", |of| format!("{} s", of.simulated_seconds)),
    ("Largest payload", |of| format!("{:.1} KiB", of.largest_payload_bytes as f64 / 1024.0)),
    ("Most events in an execution", |of| of.most_events.to_string()),
];

fn main() -> Result<ExitCode> {
    if let [size, deletions] = &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        let figures = block_on(Time::Simulated, Box::pin(run::measure(size.parse()?, deletions.parse()?)))??;
        println!("{}", serde_json::to_string(&figures)?);
        return Ok(ExitCode::SUCCESS);
    }
    let all = [apart(SMALL, 0)?, apart(LARGE, 0)?, apart(SMALL, account::OLDEST)?, apart(LARGE, account::OLDEST)?];
    for (name, cell) in ROWS {
        println!("{name:34}{}", all.iter().map(|figures| format!("{:>11}", cell(figures))).collect::<String>());
    }
    println!();
    let findings = criteria::judge(&all);
    for (holds, criterion) in &findings {
        println!("{:6}{criterion}", if *holds { "ok" } else { "FAIL" });
    }
    Ok(if findings.iter().all(|(holds, _)| *holds) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn apart(size: usize, deletions: usize) -> Result<Figures> {
    eprintln!("Running the janitor on {size} resources, with {deletions} deletions");
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.args([size.to_string(), deletions.to_string()]).stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("the run ended with {}", output.status).into());
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}

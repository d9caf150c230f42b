//! What the benchmark demands.

use crate::account::{IN_BATCH, OLDEST};
use crate::run::Figures;

/// Over linear growth, for a noisy machine and for maps that cost a logarithm.
const MARGIN: f64 = 1.5;
/// How often a deletion looks again depends on simulated delays, which the other calls shift.
const POLLING_MARGIN: f64 = 1.25;
/// A queue takes six calls, and takes them again whenever one is throttled.
const READS_PER_BATCH_RESOURCE: usize = 25;
/// The reads of the ledger that opening, locking, judging and closing take, whatever the account's size.
const FIXED_LEDGER_READS: usize = 50;
const LARGEST_PAYLOAD_BYTES: usize = 128 * 1024;
const MOST_EVENTS: usize = 10_000;

/// Each criterion, and whether it holds.
pub fn judge(all: &[Figures; 4]) -> Vec<(bool, String)> {
    let [small_idle, large_idle, small, large] = all;
    let every = |holds: fn(&Figures) -> bool| all.iter().all(holds);
    let most_growth = MARGIN * large.resources as f64 / small.resources as f64;
    let linear = |what: &str, figure: fn(&Figures) -> f64| {
        let [idle, deleting] = [figure(large_idle) / figure(small_idle), figure(large) / figure(small)];
        let text =
            format!("{what} grows {idle:.1} times, and {deleting:.1} with deletions; the limit is {most_growth:.0}");
        (idle.max(deleting) <= most_growth, text)
    };
    let alike = |what: &str, small: usize, large: usize| {
        let growth = large as f64 / small as f64;
        (
            growth <= POLLING_MARGIN,
            format!("The deletions' {what} grow {growth:.2} times; the limit is {POLLING_MARGIN}"),
        )
    };
    let for_deletions = |with: &Figures, without: &Figures| with.calls.ledger.saturating_sub(without.calls.ledger);
    let is_paged = |idle: &Figures| {
        let calls = &idle.calls;
        calls.deletions == 0
            && calls.ledger <= calls.survey_ec2 + calls.survey_batch + calls.throttled + FIXED_LEDGER_READS
    };
    let mut findings = vec![
        (every(|of| of.calls.throttled > 0), "Every run was throttled".to_owned()),
        (every(|of| of.calls.survey_ec2 <= of.pages), "The janitor reads each page of EC2 once".to_owned()),
        (
            every(|of| of.calls.survey_batch <= IN_BATCH * READS_PER_BATCH_RESOURCE),
            format!("It reads Batch at most {READS_PER_BATCH_RESOURCE} times for each of its {IN_BATCH} resources"),
        ),
        (
            is_paged(small_idle) && is_paged(large_idle),
            format!("Without deletions it reads the ledger at most once for each call, and {FIXED_LEDGER_READS} more"),
        ),
        alike("reads of AWS", small.calls.deletions, large.calls.deletions),
        alike("reads of the ledger", for_deletions(small, small_idle), for_deletions(large, large_idle)),
        linear("CPU time", |of| of.usage.cpu_seconds),
        linear("Peak memory", |of| of.usage.peak_kib as f64),
        (every(|of| of.largest_payload_bytes <= LARGEST_PAYLOAD_BYTES), "No payload passes 128 KiB".to_owned()),
        (every(|of| of.most_events <= MOST_EVENTS), format!("No execution passes {MOST_EVENTS} events")),
        (
            every(|of| of.survivors.is_empty()) && small.gone == large.gone,
            format!("The {OLDEST} oldest are gone with their parts, the same in both accounts"),
        ),
        (every(|of| of.touched.is_empty()), "Nothing else in the account has changed".to_owned()),
        (every(|of| of.misjudged.is_empty()), "Each that must be kept is kept for its own reason".to_owned()),
    ];
    for figures in all {
        let lists =
            [("still there", &figures.survivors), ("touched", &figures.touched), ("misjudged", &figures.misjudged)];
        for (what, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            let first = list.iter().take(5).cloned().collect::<Vec<_>>().join("; ");
            findings.push((false, format!("Of {}, {} are {what}: {first}", figures.resources, list.len())));
        }
    }
    findings
}

//! What the seeds have shown, as a report.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use stepback_model::report::Outcome;

type Counts = BTreeMap<String, usize>;

#[derive(Default)]
pub struct Tally {
    accounts: usize,
    features: Counts,
    /// The outcomes without faults, by workflow.
    healthy: BTreeMap<String, Counts>,
    faulty: Counts,
    refusals: Counts,
    confirmed: usize,
    /// By kind: the seeds, and the first case in full.
    pub failures: BTreeMap<String, (BTreeSet<u64>, String)>,
}

fn add(counts: &mut Counts, key: impl ToString, count: usize) {
    *counts.entry(key.to_string()).or_default() += count;
}

/// The start of a failure's text, without its ids and numbers.
fn kind_of(failure: &str) -> String {
    let is_particular = |word: &str| word.len() > 3 && word.contains(|c: char| c.is_ascii_digit());
    let words = failure.split(' ').take(16).map(|word| if is_particular(word) { "…" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole as f64
}

impl Tally {
    pub fn count_account(&mut self, features: &[(&str, bool)]) {
        self.accounts += 1;
        features.iter().for_each(|(name, has)| add(&mut self.features, name, usize::from(*has)));
    }

    pub fn count_request(&mut self, workflow: &str, outcome: Outcome, reasons: BTreeSet<String>) {
        add(self.healthy.entry(workflow.to_owned()).or_default(), outcome, 1);
        reasons.iter().for_each(|reason| add(&mut self.refusals, reason, 1));
    }

    pub fn count_faulty(&mut self, outcome: Option<Outcome>) {
        add(&mut self.faulty, outcome.map_or("never opened".to_owned(), |outcome| outcome.to_string()), 1);
    }

    pub fn count_confirmed(&mut self) {
        self.confirmed += 1;
    }

    pub fn fail(&mut self, seed: u64, what: &str, details: &str) {
        let first = || (BTreeSet::new(), format!("seed {seed}: {what}\n    {details}"));
        self.failures.entry(kind_of(what)).or_insert_with(first).0.insert(seed);
    }

    pub fn merge(&mut self, other: Self) {
        let merge = |into: &mut Counts, from: Counts| from.into_iter().for_each(|(key, count)| add(into, key, count));
        (self.accounts, self.confirmed) = (self.accounts + other.accounts, self.confirmed + other.confirmed);
        merge(&mut self.features, other.features);
        merge(&mut self.faulty, other.faulty);
        merge(&mut self.refusals, other.refusals);
        other.healthy.into_iter().for_each(|(key, counts)| merge(self.healthy.entry(key).or_default(), counts));
        for (kind, (seeds, first)) in other.failures {
            self.failures.entry(kind).or_insert((BTreeSet::new(), first)).0.extend(seeds);
        }
    }

    fn requests(&self) -> usize {
        self.healthy.values().flat_map(Counts::values).sum()
    }

    pub fn done_percent(&self) -> f64 {
        percent(self.healthy.values().filter_map(|counts| counts.get("done")).sum(), self.requests())
    }

    pub fn feature_percents(&self) -> impl Iterator<Item = (&String, f64)> {
        self.features.iter().map(|(name, count)| (name, percent(*count, self.accounts)))
    }

    pub fn has_done(&self, workflow: &str) -> bool {
        self.healthy.get(workflow).is_some_and(|counts| counts.contains_key("done"))
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} accounts, of which these shares have:", self.accounts)?;
        self.feature_percents().try_for_each(|(name, share)| writeln!(f, "  {share:5.1}% {name}"))?;
        writeln!(f, "{} requests, {:.1}% done without faults:", self.requests(), self.done_percent())?;
        self.healthy.iter().try_for_each(|(workflow, counts)| writeln!(f, "  {workflow}: {counts:?}"))?;
        writeln!(f, "With faults: {:?}\nRefusals by reason:", self.faulty)?;
        self.refusals.iter().try_for_each(|(reason, count)| writeln!(f, "  {count:5} {reason}"))?;
        writeln!(f, "{} were refused only for losses, and ran again with those accepted.", self.confirmed)?;
        writeln!(f, "{} kinds of failure.", self.failures.len())?;
        for (seeds, first) in self.failures.values() {
            writeln!(f, "  {} seeds, such as {:?}\n    {first}", seeds.len(), Vec::from_iter(seeds.iter().take(5)))?;
        }
        Ok(())
    }
}

//! Decides which entries a request adds and removes, given what the lists hold and who else claims what.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::claims::{Claims, ClaimsUpdate};
use crate::hazards::Hazard;
use crate::lists::{Edit, Entries, ListEntry, Parameters};
use crate::query::{Intent, Query};

/// Every warning that a custom resource's Delete or rollback has left an entry in its list has these words.
pub const KEPT: &str = "removing it is not safe";

/// What one request does to a stack's lists and to the claims on them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlannedEdit {
    pub edit: Edit,
    pub claims: ClaimsUpdate,
    /// The entries that the holder gives up but that stay in their lists, each with the reason.
    pub staying: Vec<(ListEntry, String)>,
    /// The other holders that would lose their claims.
    pub overridden: Vec<String>,
    /// The entries that are claimed in a list which this edit empties, although that list does not have them.
    pub unlisted: Entries,
}

impl PlannedEdit {
    pub(crate) fn new(query: &Query, claims: &Claims, parameters: &Parameters) -> Self {
        let holder = match &query.claim {
            Some(claim) => claim.holder.clone(),
            None => format!("a request for {}", query.workload),
        };
        let (held, wanted) = (claims.by_holder.get(&holder).cloned().unwrap_or_default(), query.wanted());
        let (mut planned, mut given_up) = (Self::default(), &held - &wanted);
        // When a person makes a workload leave, it leaves every list, whoever put it there.
        if query.intent == Intent::Leave && query.claim.is_none() {
            let is_own = |entry: &ListEntry| entry.workload == query.workload;
            given_up.extend(parameters.0.keys().flat_map(|name| parameters.entries(name)).filter(is_own));
            for (other, entries) in &claims.by_holder {
                if *other != holder && entries.iter().any(is_own) {
                    planned.overridden.push(other.clone());
                    planned.claims.holders.insert(other.clone(), (entries.clone(), Entries::new()));
                }
            }
        }
        let (present, absent): (Entries, Entries) = wanted.iter().cloned().partition(|entry| parameters.has(entry));
        planned.claims.inherited = present.into_iter().filter(|entry| claims.holder(entry).is_none()).collect();
        (planned.claims.added, planned.edit.add) = (absent.clone(), absent);
        planned.claims.holders.extend((held != wanted).then_some((holder, (held, wanted))));

        let after = claims.with(&planned.claims);
        for entry in given_up.into_iter().filter(|entry| parameters.has(entry)) {
            if let Some(other) = after.holder(&entry) {
                planned.staying.push((entry, format!("it is also claimed by {other}")));
            } else if query.is_rollback() && claims.inherited.contains(&entry) {
                planned.staying.push((entry, "it was there before, and this is a rollback".into()));
            } else {
                planned.edit.remove.insert(entry);
            }
        }
        let vacated = parameters.vacated_by(&planned.edit);
        let is_vacated = |entry: &ListEntry| entry.alias.is_none() && vacated.contains(&entry.parameter);
        planned.unlisted = after.by_holder.into_values().flatten().filter(is_vacated).collect();
        if query.keeps_entries_on_loss() {
            planned.keep_claimed_lists();
        }
        planned
    }

    /// For undoing `update` with `edit`. An entry that somebody else has claimed since then is listed as staying.
    pub(crate) fn for_undo(edit: Edit, update: &ClaimsUpdate, claims: &Claims) -> Self {
        let others = claims.without(update);
        let claimed = |entry: &ListEntry| Some((entry.clone(), format!("it is claimed by {}", others.holder(entry)?)));
        Self { staying: edit.remove.iter().filter_map(claimed).collect(), edit, ..Self::default() }
    }

    /// Keeps the entries whose removal has a hazard that the request does not accept. Says whether there were any.
    pub(crate) fn keep_hazardous_entries(&mut self, hazards: &[Hazard], accept: &BTreeSet<String>) -> bool {
        let count = self.edit.remove.len();
        for Hazard { reason, lists } in hazards.iter().filter(|hazard| hazard.reason.accepted(accept).is_none()) {
            let way_on = reason.loss.as_ref().map_or("later".to_owned(), |name| format!("with `accept: [{name}]`"));
            let why = format!("{}. To remove it, run `env-leave` {way_on}", reason.message);
            // A hazard that no list explains comes with any update, so every entry has to stay.
            self.keep(|entry| lists.is_empty() || lists.contains(&entry.parameter), &why);
        }
        self.edit.remove.len() < count
    }

    /// Keeps the last entry of each list that another workload claims but is missing from.
    fn keep_claimed_lists(&mut self) {
        for other in std::mem::take(&mut self.unlisted) {
            let why = format!("`{}` still claims that list", other.workload);
            self.keep(|entry| entry.parameter == other.parameter, &why);
        }
    }

    fn keep(&mut self, is_kept: impl Fn(&ListEntry) -> bool, why: &str) {
        self.staying.extend(self.edit.remove.extract_if(.., is_kept).map(|entry| (entry, format!("{KEPT}. {why}"))));
    }
}

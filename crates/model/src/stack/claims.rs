//! Who has asked for each entry. An entry goes only when its last claim does.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{ALIASES, Edit, Membership, Parameters, Version};
use crate::request::{Claim, Goal};

type Entries = BTreeSet<Membership>;

/// What the ledger knows of one stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claims {
    pub by_holder: BTreeMap<String, Entries>,
    /// They were listed before anybody claimed them, so no rollback removes them.
    pub inherited: Entries,
    pub highest_version: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimsUpdate {
    /// The stack's ARN. A later stack of the same name starts afresh.
    pub stack: String,
    /// For each holder, its claim before and after.
    pub holders: BTreeMap<String, (Entries, Entries)>,
    pub inherited: Entries,
    pub added: Entries,
    pub version: Option<String>,
}

/// What a request means for one stack, given who else claims what.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reckoning {
    pub edit: Edit,
    pub update: ClaimsUpdate,
    /// Entries that the holder gives up and that stay, each with the reason.
    pub staying: Vec<(Membership, String)>,
    /// Custom resources whose claims `env-leave` would override.
    pub overridden: Vec<String>,
    /// Claims on a list that this edit empties, by workloads that the list does not name.
    pub unlisted: Entries,
    pub highest_version: Option<String>,
}

impl Reckoning {
    pub(super) fn keep(&mut self, is_kept: impl Fn(&Membership) -> bool, why: &str) {
        self.staying.extend(self.edit.remove.extract_if(.., is_kept).map(|entry| (entry, why.to_owned())));
    }
}

const BY_REQUEST: &str = "a request for ";

fn holder_of(claim: Option<&Claim>, workload: &str) -> String {
    claim.map_or_else(|| format!("{BY_REQUEST}{workload}"), |claim| claim.holder.clone())
}

impl Claims {
    fn holder(&self, entry: &Membership) -> Option<&String> {
        self.by_holder.iter().find(|(_, entries)| entries.contains(entry)).map(|(holder, _)| holder)
    }

    /// The parameters in which anybody claims anything.
    pub fn parameters(&self) -> BTreeSet<&String> {
        self.by_holder.values().flatten().map(|entry| &entry.parameter).collect()
    }

    pub fn apply(&mut self, update: &ClaimsUpdate) {
        self.set(update.holders.iter().map(|(holder, (_, after))| (holder, after)));
        self.inherited.retain(|entry| !update.added.contains(entry));
        self.inherited.extend(update.inherited.iter().cloned());
        let rank = |version: &Option<String>| version.as_ref().and_then(|text| text.parse::<Version>().ok());
        if rank(&update.version) > rank(&self.highest_version) {
            self.highest_version.clone_from(&update.version);
        }
    }

    /// A holder whose claim has changed since keeps it.
    pub fn take_back(&mut self, update: &ClaimsUpdate) {
        let is_as_left =
            |holder: &String, after: &Entries| self.by_holder.get(holder).map_or(after.is_empty(), |now| now == after);
        let holders = update.holders.iter().filter(|(holder, (_, after))| is_as_left(holder, after));
        self.set(holders.map(|(holder, (before, _))| (holder, before)).collect::<Vec<_>>());
    }

    fn set<'a>(&mut self, claims: impl IntoIterator<Item = (&'a String, &'a Entries)>) {
        self.by_holder.extend(claims.into_iter().map(|(holder, entries)| (holder.clone(), entries.clone())));
        self.by_holder.retain(|_, entries| !entries.is_empty());
    }

    /// For undoing `update` by `edit`. An entry that somebody else has claimed since must stay.
    pub fn reckon_undo(&self, update: &ClaimsUpdate, edit: Edit) -> Reckoning {
        let mut before = self.clone();
        before.take_back(update);
        let claimed = |entry: &Membership| Some((entry.clone(), format!("it is claimed by {}", before.holder(entry)?)));
        Reckoning { staying: edit.remove.iter().filter_map(claimed).collect(), edit, ..Reckoning::default() }
    }

    pub fn reckon(&self, goal: &Goal, parameters: &Parameters) -> Reckoning {
        let (workload, claim, wanted): (_, _, Entries) = match goal {
            Goal::EnvJoin(join) => {
                let entry = |parameter: &str, alias| Membership {
                    parameter: parameter.into(),
                    workload: join.workload.clone(),
                    alias,
                };
                let aliases = join.aliases.iter().map(|alias| entry(ALIASES, Some(alias.clone())));
                (
                    &join.workload,
                    join.claim.as_ref(),
                    join.uses.iter().map(|list| entry(list, None)).chain(aliases).collect(),
                )
            }
            Goal::EnvLeave(leave) => (&leave.workload, leave.claim.as_ref(), Entries::new()),
            _ => return Reckoning::default(),
        };
        let holder = holder_of(claim, workload);
        let own = self.by_holder.get(&holder).cloned().unwrap_or_default();
        let mut reckoning = Reckoning { highest_version: self.highest_version.clone(), ..Reckoning::default() };
        let mut given_up: Entries = own.difference(&wanted).cloned().collect();
        // A person's `env-leave` takes the workload off every list, whoever put it there.
        if matches!(goal, Goal::EnvLeave(_)) && claim.is_none() {
            let is_its = |entry: &Membership| entry.workload == *workload;
            given_up.extend(parameters.0.keys().flat_map(|name| parameters.entries(name)).filter(is_its));
            for (other, entries) in
                self.by_holder.iter().filter(|(other, entries)| **other != holder && entries.iter().any(is_its))
            {
                reckoning.overridden.push(other.clone());
                reckoning.update.holders.insert(other.clone(), (entries.clone(), Entries::new()));
            }
        }
        reckoning.edit.add = wanted.iter().filter(|entry| !parameters.has(entry)).cloned().collect();
        reckoning.update.added.clone_from(&reckoning.edit.add);
        reckoning.update.inherited =
            wanted.iter().filter(|entry| parameters.has(entry) && self.holder(entry).is_none()).cloned().collect();
        reckoning.update.holders.extend((own != wanted).then_some((holder, (own, wanted))));

        let mut after = self.clone();
        after.apply(&reckoning.update);
        for entry in given_up.into_iter().filter(|entry| parameters.has(entry)) {
            let is_spared = claim.is_some_and(|claim| claim.rollback) && self.inherited.contains(&entry);
            match after.holder(&entry) {
                Some(other) => reckoning.staying.push((entry, format!("it is also claimed by {other}"))),
                None if is_spared => {
                    reckoning.staying.push((entry, "it was there before, and this is a rollback".into()))
                }
                None => drop(reckoning.edit.remove.insert(entry)),
            }
        }
        let vacated = parameters.vacated_by(&reckoning.edit);
        let on_vacated = after
            .by_holder
            .values()
            .flatten()
            .filter(|entry| entry.alias.is_none() && vacated.contains(&entry.parameter));
        reckoning.unlisted = on_vacated.cloned().collect();
        reckoning
    }
}

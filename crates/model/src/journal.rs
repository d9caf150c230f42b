//! What a change has written, or may have. Each write is entered before it is sent, so undo,
//! recovery and the result never depend on a reply having arrived.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::effect::{Attribute, Effect, UNKNOWN_ID, Witness};
use crate::error::Error;
use crate::facts::Seat;
use crate::ids::StepKey;
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Sent, or about to be, and not answered.
    Unknown,
    Done,
    /// Known to have had no effect.
    Void,
}

/// What later steps need to know of a write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    /// The id of what was created, or of Route 53's change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip: Option<String>,
    /// Where an address was when it was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken_from: Option<Seat>,
    /// Since when a drain has found no job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quiet_since: Option<Timestamp>,
    /// Why work that others did for this step came to nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Error>,
    /// A stack's once it has settled, or a transaction's step's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs: Option<serde_json::Value>,
    /// For the result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Identifies the request of a change that a transaction has started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub voucher: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Orders the entries of a change, whatever the functions' clocks say.
    pub sequence: u32,
    pub status: Status,
    /// The write took effect no later than this.
    pub at: Timestamp,
    /// How often the write was sent without an answer.
    pub unanswered: u32,
    /// Counts creations that AWS accepted and then failed. It is part of the client token.
    pub generation: u32,
    /// For an undo, the step that it undoes.
    pub undoes: Option<StepKey>,
    pub irreversible: bool,
    pub effects: Vec<Effect>,
    pub receipt: Receipt,
    /// Whether what this step creates is tagged `stepback:origin`. False in entries of earlier releases.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tags_origin: bool,
}

impl Entry {
    pub fn blank(sequence: u32, at: Timestamp) -> Self {
        Self {
            sequence,
            status: Status::Void,
            at,
            unanswered: 0,
            generation: 0,
            undoes: None,
            irreversible: false,
            effects: Vec::new(),
            receipt: Receipt::default(),
            tags_origin: true,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Journal(pub BTreeMap<StepKey, Entry>);

impl Journal {
    pub fn get(&self, key: &StepKey) -> Option<&Entry> {
        self.0.get(key)
    }

    /// The entry of a step that has written, or may have.
    pub fn touched(&self, key: &StepKey) -> Option<&Entry> {
        self.get(key).filter(|entry| entry.status != Status::Void)
    }

    pub fn done(&self, key: &StepKey) -> Option<&Entry> {
        self.get(key).filter(|entry| entry.status == Status::Done)
    }

    pub fn next_sequence(&self) -> u32 {
        self.0.values().map(|entry| entry.sequence + 1).max().unwrap_or(0)
    }

    pub fn last_write(&self) -> Option<Timestamp> {
        self.0.values().filter(|entry| entry.status != Status::Void).map(|entry| entry.at).max()
    }

    /// The irreversible step that has run, or may have.
    pub fn point_of_no_return(&self) -> Option<&StepKey> {
        self.0.iter().find(|(_, entry)| entry.irreversible && entry.status != Status::Void).map(|(key, _)| key)
    }

    /// Whether a later write has touched the resource of `effect`, which is one of `entry`'s.
    pub fn has_superseded(&self, entry: &Entry, effect: &Effect) -> bool {
        let later = self.0.values().filter(|other| other.sequence > entry.sequence && other.status != Status::Void);
        later
            .flat_map(|other| &other.effects)
            .any(|other| (other.slot.resource, &other.slot.id) == (effect.slot.resource, &effect.slot.id))
    }

    /// The creates that went unanswered at least once, and so may have made a twin.
    pub fn doubtful(&self) -> impl Iterator<Item = (&StepKey, &Entry)> {
        self.0.iter().filter(|(_, entry)| entry.unanswered > 0 && entry.effects.iter().any(Effect::creates))
    }

    /// The forward states that have anything to undo.
    pub fn touched_states(&self) -> BTreeSet<String> {
        let forward = self.0.iter().filter(|(_, entry)| entry.undoes.is_none() && entry.status != Status::Void);
        forward.map(|(key, _)| key.state().to_owned()).collect()
    }

    /// How the account differs from before the change.
    pub fn net_effects(&self) -> Vec<Effect> {
        fold(self.of_steps().chain(self.of_undos()))
    }

    /// What the steps alone have done.
    pub fn forward_effects(&self) -> Vec<Effect> {
        fold(self.of_steps())
    }

    /// An undo finds this change's creations by tag, also if it may not delete them.
    /// What it has found stands in for a create that never answered.
    fn of_steps(&self) -> impl Iterator<Item = Effect> {
        let undos = || self.0.values().filter(|entry| entry.undoes.is_some());
        // A refused undo that kept no effects does not say what it found.
        let has_looked = |entry: &&Entry| {
            entry.receipt.voucher.is_none() && (entry.status != Status::Void || !entry.effects.is_empty())
        };
        let was_searched = |key: &StepKey| undos().filter(has_looked).any(|entry| entry.undoes.as_ref() == Some(key));
        let known: Vec<Effect> = self
            .written(|entry| entry.undoes.is_none())
            .filter(|(key, effect)| effect.slot.id != UNKNOWN_ID || !was_searched(key))
            .map(|(_, effect)| effect)
            .collect();
        let found: Vec<Effect> = undos()
            .flat_map(|entry| &entry.effects)
            .filter(|effect| effect.deletes() && !known.iter().any(|other| other.slot == effect.slot))
            .map(|effect| effect.slot.clone().set(None, effect.before.clone()))
            .collect();
        found.into_iter().chain(known)
    }

    /// What the undos alone have done.
    pub fn undo_effects(&self) -> Vec<Effect> {
        fold(self.of_undos())
    }

    fn of_undos(&self) -> impl Iterator<Item = Effect> {
        self.written(|entry| entry.undoes.is_some()).map(|(_, effect)| effect)
    }

    /// The last value of every slot that was written, for later reads to be compared with.
    pub fn witnesses(&self, until: Timestamp) -> Vec<Witness> {
        let mut witnesses: Vec<Witness> = Vec::new();
        for (_, effect) in self.written(|entry| entry.status == Status::Done) {
            let known = witnesses.iter().position(|witness| witness.slot == effect.slot);
            let mut earlier = known.map(|index| witnesses.remove(index).earlier).unwrap_or_default();
            earlier.push(effect.before);
            if !effect.implied {
                witnesses.push(Witness { slot: effect.slot, value: effect.after, earlier, until });
            }
        }
        witnesses
    }

    fn written(&self, wanted: impl Fn(&Entry) -> bool) -> impl Iterator<Item = (&StepKey, Effect)> {
        let mut entries: Vec<_> =
            self.0.iter().filter(|(_, entry)| entry.status != Status::Void && wanted(entry)).collect();
        entries.sort_by_key(|(_, entry)| (entry.undoes.is_some(), entry.sequence));
        entries.into_iter().flat_map(|(key, entry)| {
            entry.effects.iter().map(move |effect| {
                (key, Effect { uncertain: effect.uncertain || entry.status == Status::Unknown, ..effect.clone() })
            })
        })
    }
}

/// Joins the effects on each slot, and drops what cancels out or goes without saying.
fn fold(effects: impl Iterator<Item = Effect>) -> Vec<Effect> {
    let mut net: Vec<Effect> = Vec::new();
    for effect in effects {
        match net.iter_mut().find(|earlier| earlier.slot == effect.slot && effect.slot.id != UNKNOWN_ID) {
            // An undo that never answered cannot be counted on to have cancelled anything.
            Some(earlier) if effect.uncertain && effect.after == earlier.before => earlier.uncertain = true,
            Some(earlier) => (earlier.after, earlier.uncertain) = (effect.after, effect.uncertain),
            None => net.push(Effect { implied: false, ..effect }),
        }
    }
    let ids = |wanted: fn(&Effect) -> bool| {
        net.iter().filter(|effect| wanted(effect)).map(|effect| effect.slot.id.clone()).collect::<Vec<_>>()
    };
    let (created, deleted) = (ids(Effect::creates), ids(Effect::deletes));
    net.retain(|effect| {
        let obvious = match effect.slot.attribute {
            Attribute::Route { .. }
            | Attribute::State
            | Attribute::Setting { .. }
            | Attribute::Dns
            | Attribute::Rule { .. } => created.contains(&effect.slot.id) || deleted.contains(&effect.slot.id),
            Attribute::Attachment => deleted.contains(&effect.slot.id),
            Attribute::Holder => created.contains(&effect.slot.id) && deleted.contains(&effect.slot.id),
            _ => false,
        };
        effect.before != effect.after && !obvious
    });
    net
}

//! Finds in the ledger the changes that have had to do with a resource.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Serialize;
use stepback_ledger::{Head, Ledger, NO_TABLE, Phase};
use stepback_model::effect::{Attribute, Effect, Resource, UNKNOWN_ID};
use stepback_model::ids::{ChangeId, DnsName, LockKey, StepKey};
use stepback_model::inventory::Item;
use stepback_model::janitor::Sightings;
use stepback_model::journal::{Entry, Journal, Status};
use stepback_model::report::Outcome;
use stepback_model::request::{AddressSelector, Workflow};
use stepback_model::time::Timestamp;

use super::query::Meaning;
use super::{Kind, Query, Subject, Warnings};
use crate::client::Client;

const LEDGER: &str = "The ledger";
/// Each journal costs one query. The latest are read first.
const MOST_JOURNALS: usize = 1000;

/// What a change did to a resource.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It created the resource.
    Made,
    /// It altered the resource.
    Altered,
    /// It deleted the resource.
    Deleted,
    /// Its result relies on the resource.
    ReliesOn,
    /// It held the resource's lock.
    Locked,
}

/// What one change has had to do with a resource.
#[derive(Serialize)]
pub struct Involvement {
    /// The change's id.
    pub id: ChangeId,
    /// Its workflow.
    pub workflow: Workflow,
    /// Its outcome, or what it is doing.
    pub status: String,
    /// Whether it still holds its locks.
    pub is_open: bool,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended, if it has.
    pub ended_at: Option<Timestamp>,
    /// The change that it undoes.
    pub undoes: Option<ChangeId>,
    /// The later change that has undone it.
    pub undone_by: Option<ChangeId>,
    /// Whether the janitor started it to delete the resource.
    pub by_janitor: bool,
    /// What it did to the resource.
    pub roles: Vec<Role>,
    /// Its writes that concern the resource, in order.
    pub writes: Vec<Write>,
    #[serde(skip)]
    pub(super) ip: Option<String>,
}

/// One write of a change.
#[derive(Serialize)]
pub struct Write {
    /// When it was made.
    pub at: Timestamp,
    /// The step that made it.
    pub step: StepKey,
    /// What it altered.
    #[serde(flatten)]
    pub effect: Effect,
}

pub struct History<'a> {
    ledger: &'a Ledger,
    /// Oldest first.
    heads: Rc<[Head]>,
    journals: BTreeMap<ChangeId, Rc<Journal>>,
}

/// A change's `uses` is filled in only when it ends.
fn may_use(head: &Head, is_wanted: impl Fn(&str) -> bool) -> bool {
    head.phase == Phase::Running || head.uses.iter().any(|id| is_wanted(id))
}

fn is_address(id: &str) -> bool {
    id.starts_with("eipalloc-")
}

fn locks_name(head: &Head, name: &str) -> bool {
    head.locks.iter().any(|key| key.as_str().split_once(':').is_some_and(|(_, own)| own == name))
}

fn effects(journal: &Journal) -> impl Iterator<Item = (&StepKey, &Entry, &Effect)> {
    let written = journal.0.iter().filter(|(_, entry)| entry.status != Status::Void);
    written.flat_map(|(step, entry)| entry.effects.iter().map(move |effect| (step, entry, effect)))
}

fn ip_in<'a>(entry: &'a Entry, effect: &'a Effect) -> Option<&'a String> {
    let is_existence = effect.slot.resource == Resource::Address && effect.slot.attribute == Attribute::Existence;
    let candidates = [&entry.receipt.ip, &effect.after, &effect.before].into_iter().flatten();
    candidates.filter(|_| is_existence).find(|text| text.parse::<std::net::Ipv4Addr>().is_ok())
}

fn is_about(effect: &Effect, subject: &Subject) -> bool {
    effect.slot.id == subject.id && subject.kind.is_none_or(|kind| kind == Kind::Resource(effect.slot.resource))
}

/// Whether it is about one of the subject's workloads or resources.
fn is_within(effect: &Effect, subject: &Subject) -> bool {
    subject.kind == Some(Kind::Stack)
        && matches!(effect.slot.resource, Resource::Workload | Resource::StackResource)
        && effect.slot.id.split('/').next() == Some(&subject.id)
}

/// Whether it points something else at the subject, or away from it.
fn refers_to(effect: &Effect, subject: &Subject) -> bool {
    effect.slot.attribute != Attribute::Existence
        && [&effect.before, &effect.after].into_iter().flatten().any(|value| *value == subject.id)
}

impl<'a> History<'a> {
    pub async fn open(client: &'a Client, warnings: &mut Warnings) -> Self {
        let heads = match client.ledger.heads().await {
            Err(error) if error.code == NO_TABLE => {
                warnings.add(format!("There is no ledger `{}`, so no change is known", client.ledger.table()));
                Vec::new()
            }
            read => warnings.unless_failed(LEDGER, read).unwrap_or_default(),
        };
        Self { ledger: &client.ledger, heads: heads.into(), journals: BTreeMap::new() }
    }

    pub async fn sightings(&self, warnings: &mut Warnings) -> Sightings {
        if !self.heads.iter().any(|head| head.workflow == Workflow::Janitor) {
            return Sightings::new();
        }
        warnings.unless_failed(LEDGER, self.ledger.sightings().await).unwrap_or_default()
    }

    async fn journal(&mut self, head: &Head, warnings: &mut Warnings) -> Rc<Journal> {
        if let Some(journal) = self.journals.get(head.subject()) {
            return journal.clone();
        } else if self.journals.len() == MOST_JOURNALS {
            warnings
                .add(format!("Only the journals of the latest {MOST_JOURNALS} changes that could matter were read"));
            return Rc::default();
        }
        let read = warnings.unless_failed(LEDGER, self.ledger.journal(head.subject()).await);
        let journal = Rc::new(read.map(|journal| Journal::clone(&journal)).unwrap_or_default());
        self.journals.entry(head.subject().clone()).or_insert(journal).clone()
    }

    /// Finds the resources that have had this IP or name, oldest first.
    pub async fn search(&mut self, query: &Query, warnings: &mut Warnings) -> Vec<Subject> {
        let (text, mut found) = (&query.text, Vec::new());
        let record = text.parse::<DnsName>().map(|name| name.to_string()).unwrap_or_default();
        for head in self.heads.clone().iter().rev() {
            let may_know = match query.meaning {
                Meaning::Exactly(_) => false,
                Meaning::Ip(_) => may_use(head, is_address),
                // A subnet's name is only in the step that made it.
                Meaning::Name => {
                    head.workflow == Workflow::NetworkCreate
                        || locks_name(head, text)
                        || may_use(head, |id| id == text || id == record)
                }
            };
            if !may_know {
                continue;
            }
            found.extend(head.locks.contains(&LockKey::of("stack", text)).then(|| Subject::stack(text)));
            let (journal, named) = (self.journal(head, warnings).await, self.named_by(head, text, warnings).await);
            let is_meant = |(step, entry, effect): &(&StepKey, &Entry, &Effect)| match effect.slot.resource {
                _ if query.meaning != Meaning::Name => ip_in(entry, effect) == Some(text),
                Resource::Record => effect.slot.id == record,
                _ if effect.slot.id == *text => true,
                _ if head.workflow == Workflow::NetworkCreate && step.item().is_some() => step.item() == Some(text),
                resource => named.contains(&resource) && effect.slot.attribute == Attribute::Existence,
            };
            let slots = effects(&journal).filter(is_meant).filter(|(_, _, effect)| {
                let is_incidental =
                    effect.slot.attribute != Attribute::Existence && head.workflow == Workflow::NetworkCreate;
                effect.slot.id != UNKNOWN_ID && !is_incidental
            });
            found.extend(slots.map(|(_, _, effect)| Subject::new(effect.slot.resource, &effect.slot.id)));
        }
        found.reverse();
        found
    }

    /// Gives the types that have this `stepback:name`, among what a change makes or deletes.
    async fn named_by(&self, head: &Head, name: &str, warnings: &mut Warnings) -> &'static [Resource] {
        let holds = |kind| head.locks.contains(&LockKey::of(kind, name));
        if holds("environment") {
            return &[Resource::ComputeEnvironment];
        } else if holds("network") {
            return &[Resource::Vpc];
        } else if !holds("name") {
            return &[];
        }
        // A change also locks the name of an address that it displaces, so only its request tells whose name this is.
        let request = warnings.unless_failed(LEDGER, self.ledger.request(&head.id).await);
        let is_own = |selectors: &[AddressSelector]| selectors == [AddressSelector::Name(name.to_owned())];
        if request.is_some_and(|request| is_own(request.goal.addresses())) { &[Resource::Address] } else { &[] }
    }

    /// Gives the changes that had to do with a resource, oldest first.
    pub async fn of(&mut self, subject: &Subject, item: Option<&Item>, warnings: &mut Warnings) -> Vec<Involvement> {
        let locks = item.map(Item::lock_keys).unwrap_or_default();
        let may_hold_address = matches!(subject.kind, None | Some(Kind::Resource(Resource::Interface)));
        let mut involved = Vec::new();
        for head in self.heads.clone().iter().rev() {
            let may_know = may_use(head, |id| id == subject.id || may_hold_address && is_address(id));
            let journal = if may_know { self.journal(head, warnings).await } else { Rc::default() };
            let mut own: Vec<_> = effects(&journal)
                .filter(|(_, _, effect)| {
                    is_about(effect, subject) || is_within(effect, subject) || refers_to(effect, subject)
                })
                .filter(|(_, entry, _)| self.author(head.subject(), entry) == head.id)
                .collect();
            own.sort_by_key(|(_, entry, _)| (entry.undoes.is_some(), entry.sequence));
            let is_open = head.phase != Phase::Closed;
            // The lock of its VPC or its name matters only while it is held.
            let has_lock = locks_name(head, &subject.id) || is_open && locks.iter().any(|key| head.locks.contains(key));
            let roles = roles(subject, head, own.iter().map(|(_, _, effect)| *effect), has_lock);
            if roles.is_empty() {
                continue;
            }
            let write = |(step, entry, effect): &(&StepKey, &Entry, &Effect)| Write {
                at: entry.at,
                step: (*step).clone(),
                effect: Effect { uncertain: entry.status == Status::Unknown, implied: false, ..(*effect).clone() },
            };
            involved.push(Involvement {
                id: head.id.clone(),
                workflow: head.workflow,
                status: head.status(),
                is_open,
                started_at: head.started_at,
                ended_at: head.ended_at.filter(|_| !head.is_active()),
                undoes: head.undoes.clone(),
                undone_by: head.undone_by.clone(),
                by_janitor: roles.contains(&Role::Deleted) && self.is_by_janitor(head, warnings).await,
                roles,
                writes: own.iter().map(write).collect(),
                ip: own.iter().find_map(|(_, entry, effect)| ip_in(entry, effect)).cloned(),
            });
        }
        involved.reverse();
        involved
    }

    /// An undo writes into the journal of the change that it undoes.
    fn author(&self, owner: &ChangeId, entry: &Entry) -> ChangeId {
        let undos = self.heads.iter().rev().filter(|head| head.undoes.as_ref() == Some(owner));
        let mut writing = undos.filter(|undo| undo.phase != Phase::Planning && undo.outcome != Some(Outcome::Refused));
        writing
            .find(|undo| entry.undoes.is_some() && undo.started_at <= entry.at)
            .map_or(owner, |undo| &undo.id)
            .clone()
    }

    async fn is_by_janitor(&self, head: &Head, warnings: &mut Warnings) -> bool {
        let request = warnings.unless_failed(LEDGER, self.ledger.request(&head.id).await);
        request.is_some_and(|request| request.common.sweep.is_some())
    }
}

fn roles<'a>(subject: &Subject, head: &Head, effects: impl Iterator<Item = &'a Effect>, has_lock: bool) -> Vec<Role> {
    let role = |effect: &Effect| {
        // A record has no existence apart from its value.
        let is_whole = matches!(effect.slot.attribute, Attribute::Existence | Attribute::Value { .. });
        match (&effect.before, &effect.after) {
            _ if is_within(effect, subject) => Some(Role::Altered),
            _ if !is_about(effect, subject) => None,
            (None, Some(_)) if is_whole => Some(Role::Made),
            (Some(_), None) if is_whole => Some(Role::Deleted),
            _ => Some(Role::Altered),
        }
    };
    let all: Vec<Option<Role>> = effects.map(role).collect();
    let has = |role: &Role| all.contains(&Some(*role));
    let mut roles: Vec<Role> = [Role::Made, Role::Deleted].into_iter().filter(has).collect();
    if roles.is_empty() && has(&Role::Altered) {
        roles.push(Role::Altered);
    } else if roles.is_empty() && (!all.is_empty() || head.undoes.is_none() && head.uses.contains(&subject.id)) {
        roles.push(Role::ReliesOn);
    }
    roles.extend((has_lock && (roles.is_empty() || head.phase != Phase::Closed)).then_some(Role::Locked));
    roles
}

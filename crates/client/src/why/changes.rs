//! Finds in the ledger the changes that have had to do with a resource.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::rc::Rc;

use serde::Serialize;
use stepback_cloudformation::Resource::{StackResource, Workload};
use stepback_core::Workflow;
use stepback_ec2::Resource;
use stepback_ledger::{Header, Ledger, NO_TABLE, Phase};
use stepback_model::effect::{Effect, Property, UNKNOWN_ID};
use stepback_model::ids::{ChangeId, LockKey, StepKey, WorkflowName};
use stepback_model::journal::{Entry, Journal, Status};
use stepback_model::names::Names;
use stepback_model::report::Outcome;
use stepback_model::time::Timestamp;
use stepback_route53::Resource::Record;
use stepback_route53::{DnsName, IP};
use stepback_statemachines::janitor::{self, Sightings};
use stepback_statemachines::network_create::NetworkCreate;

use super::live::Live;
use super::query::Meaning;
use super::{Query, Subject, Warnings};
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
    pub workflow: WorkflowName,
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
    headers: Rc<[Header]>,
    journals: BTreeMap<ChangeId, Rc<Journal>>,
    /// The names that the changes found so far have saved with their plans.
    pub names: Names,
}

/// A change's `uses` is filled in only when it ends.
fn may_use(header: &Header, is_wanted: impl Fn(&str) -> bool) -> bool {
    header.phase == Phase::Running || header.uses.iter().any(|id| is_wanted(id))
}

fn is_address(id: &str) -> bool {
    id.starts_with("eipalloc-")
}

fn locks_name(header: &Header, name: &str) -> bool {
    header.locks.iter().any(|key| key.as_str().split_once(':').is_some_and(|(_, own)| own == name))
}

/// One effect in a journal, with the entry that has it.
#[derive(Clone, Copy)]
struct Entered<'a> {
    step: &'a StepKey,
    entry: &'a Entry,
    effect: &'a Effect,
}

fn effects(journal: &Journal) -> impl Iterator<Item = Entered<'_>> {
    let written = journal.0.iter().filter(|(_, entry)| entry.status != Status::Void);
    written.flat_map(|(step, entry)| entry.effects.iter().map(move |effect| Entered { step, entry, effect }))
}

impl Entered<'_> {
    /// The IP, if the effect allocates or releases an address.
    fn ip(&self) -> Option<String> {
        let Effect { property, before, after, .. } = self.effect;
        let is_existence = property.resource == Resource::Address && property.attribute.is_existence();
        let candidates = [IP.get(&self.entry.receipt).map(|ip| ip.to_string()), after.clone(), before.clone()];
        candidates.into_iter().flatten().find(|text| is_existence && text.parse::<Ipv4Addr>().is_ok())
    }

    fn to_write(self) -> Write {
        let effect = Effect { uncertain: self.entry.status == Status::Unknown, implied: false, ..self.effect.clone() };
        Write { at: self.entry.at, step: self.step.clone(), effect }
    }
}

fn is_about(effect: &Effect, subject: &Subject) -> bool {
    effect.property.id == subject.id && subject.kind.as_ref().is_none_or(|kind| *kind == effect.property.resource)
}

/// Whether it is about one of the subject's workloads or resources.
fn is_within(effect: &Effect, subject: &Subject) -> bool {
    subject.is_stack()
        && (effect.property.resource == Workload || effect.property.resource == StackResource)
        && effect.property.id.split('/').next() == Some(&subject.id)
}

/// Whether it points something else at the subject, or away from it.
fn refers_to(effect: &Effect, subject: &Subject) -> bool {
    !effect.property.attribute.is_existence()
        && [&effect.before, &effect.after].into_iter().flatten().any(|value| *value == subject.id)
}

impl<'a> History<'a> {
    pub async fn open(client: &'a Client, warnings: &mut Warnings) -> Self {
        let headers = match client.ledger.headers().await {
            Err(error) if error.code == NO_TABLE => {
                warnings.add(format!("There is no ledger `{}`, so no change is known", client.ledger.table()));
                Vec::new()
            }
            read => warnings.unless_failed(LEDGER, read).unwrap_or_default(),
        };
        Self { ledger: &client.ledger, headers: headers.into(), journals: BTreeMap::new(), names: Names::default() }
    }

    pub async fn sightings(&self, warnings: &mut Warnings) -> Sightings {
        if !self.headers.iter().any(|header| header.workflow == janitor::NAME) {
            return Sightings::new();
        }
        warnings.unless_failed(LEDGER, janitor::read_sightings(self.ledger).await).unwrap_or_default()
    }

    async fn journal(&mut self, header: &Header, warnings: &mut Warnings) -> Rc<Journal> {
        if let Some(journal) = self.journals.get(header.subject()) {
            return journal.clone();
        } else if self.journals.len() == MOST_JOURNALS {
            warnings
                .add(format!("Only the journals of the latest {MOST_JOURNALS} changes that could matter were read"));
            return Rc::default();
        }
        let read = warnings.unless_failed(LEDGER, self.ledger.journal(header.subject()).await);
        let journal = Rc::new(read.map(|journal| Journal::clone(&journal)).unwrap_or_default());
        self.journals.entry(header.subject().clone()).or_insert(journal).clone()
    }

    /// Finds the resources that have had this IP or name, oldest first.
    pub async fn search(&mut self, query: &Query, warnings: &mut Warnings) -> Vec<Subject> {
        let (text, mut found) = (&query.text, Vec::new());
        let record = text.parse::<DnsName>().map(|name| name.to_string()).unwrap_or_default();
        for header in self.headers.clone().iter().rev() {
            let may_know = match query.meaning {
                Meaning::Exactly(_) => false,
                Meaning::Ip(_) => may_use(header, is_address),
                // A subnet's name is only in the step that made it.
                Meaning::Name => {
                    header.workflow == NetworkCreate::NAME
                        || locks_name(header, text)
                        || may_use(header, |id| id == text || id == record)
                }
            };
            if !may_know {
                continue;
            }
            found.extend(header.locks.contains(&LockKey::of("stack", text)).then(|| Subject::stack(text)));
            let (journal, named) = (self.journal(header, warnings).await, self.named_by(header, text, warnings).await);
            let is_network = header.workflow == NetworkCreate::NAME;
            for own in effects(&journal) {
                let Property { resource, id, attribute } = &own.effect.property;
                let is_meant = match own.step.item() {
                    _ if query.meaning != Meaning::Name => own.ip().as_ref() == Some(text),
                    _ if *resource == Record => *id == record,
                    _ if id == text => true,
                    Some(item) if is_network => item == text,
                    _ => named.iter().any(|named| resource == named) && attribute.is_existence(),
                };
                // Of a new network, only what was created counts, and not what was set on it.
                if is_meant && id != UNKNOWN_ID && (attribute.is_existence() || !is_network) {
                    found.push(Subject::new(resource.clone(), id));
                }
            }
        }
        found.reverse();
        found
    }

    /// Gives the types that have this `stepback:name`, among what a change makes or deletes.
    async fn named_by(&self, header: &Header, name: &str, warnings: &mut Warnings) -> &'static [Resource] {
        let holds = |kind| header.locks.contains(&LockKey::of(kind, name));
        if holds("environment") {
            return &[Resource::ComputeEnvironment];
        } else if holds("network") {
            return &[Resource::Vpc];
        } else if !holds("name") {
            return &[];
        }
        // A change also locks the name of an address that it displaces, so only its request tells whose name this is.
        let request = warnings.unless_failed(LEDGER, self.ledger.request(&header.id).await);
        if request.is_some_and(|request| request.fields.get("name").is_some_and(|own| own == name)) {
            &[Resource::Address]
        } else {
            &[]
        }
    }

    /// Gives the changes that had to do with a resource, oldest first.
    pub async fn of(&mut self, subject: &Subject, item: Option<&Live>, warnings: &mut Warnings) -> Vec<Involvement> {
        let locks = item.map_or(&[][..], |item| &item.locks);
        let may_hold_address = subject.kind.is_none() || subject.resource() == Some(Resource::Interface);
        let mut involved = Vec::new();
        for header in self.headers.clone().iter().rev() {
            let may_know = may_use(header, |id| id == subject.id || may_hold_address && is_address(id));
            let journal = if may_know { self.journal(header, warnings).await } else { Rc::default() };
            let mut own: Vec<_> = effects(&journal)
                .filter(|own| [is_about, is_within, refers_to].iter().any(|concerns| concerns(own.effect, subject)))
                .filter(|own| self.author(header.subject(), own.entry) == header.id)
                .collect();
            own.sort_by_key(|own| (own.entry.undoes.is_some(), own.entry.sequence));
            let is_open = header.phase != Phase::Closed;
            // The lock of its VPC or its name matters only while it is held.
            let has_lock =
                locks_name(header, &subject.id) || is_open && locks.iter().any(|key| header.locks.contains(key));
            let roles = roles(subject, header, own.iter().map(|own| own.effect), has_lock);
            if roles.is_empty() {
                continue;
            }
            if !own.is_empty() {
                // The latest change comes first, and its names stand. A missing name does no harm.
                let saved = self.ledger.plan(header.subject()).await.map(|plan| plan.names).unwrap_or_default();
                self.names = saved.into_iter().chain(std::mem::take(&mut self.names)).collect();
            }
            involved.push(Involvement {
                id: header.id.clone(),
                workflow: header.workflow.clone(),
                status: header.status(),
                is_open,
                started_at: header.started_at,
                ended_at: header.ended_at.filter(|_| !header.is_active()),
                undoes: header.undoes.clone(),
                undone_by: header.undone_by.clone(),
                by_janitor: roles.contains(&Role::Deleted) && self.is_by_janitor(header, warnings).await,
                roles,
                writes: own.iter().copied().map(Entered::to_write).collect(),
                ip: own.iter().find_map(Entered::ip),
            });
        }
        involved.reverse();
        involved
    }

    /// An undo writes into the journal of the change that it undoes.
    fn author(&self, owner: &ChangeId, entry: &Entry) -> ChangeId {
        let undos = self.headers.iter().rev().filter(|header| header.undoes.as_ref() == Some(owner));
        let mut writing = undos.filter(|undo| undo.phase != Phase::Planning && undo.outcome != Some(Outcome::Refused));
        writing
            .find(|undo| entry.undoes.is_some() && undo.started_at <= entry.at)
            .map_or(owner, |undo| &undo.id)
            .clone()
    }

    async fn is_by_janitor(&self, header: &Header, warnings: &mut Warnings) -> bool {
        let request = warnings.unless_failed(LEDGER, self.ledger.request(&header.id).await);
        request.is_some_and(|request| request.common.sweep.is_some())
    }
}

fn roles<'a>(
    subject: &Subject,
    header: &Header,
    effects: impl Iterator<Item = &'a Effect>,
    has_lock: bool,
) -> Vec<Role> {
    let role = |effect: &Effect| {
        // A record has no existence apart from its value.
        let is_whole = effect.property.attribute.is_existence() || effect.property.resource == Record;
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
    } else if roles.is_empty() && (!all.is_empty() || header.undoes.is_none() && header.uses.contains(&subject.id)) {
        roles.push(Role::ReliesOn);
    }
    roles.extend((has_lock && (roles.is_empty() || header.phase != Phase::Closed)).then_some(Role::Locked));
    roles
}

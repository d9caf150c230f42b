//! What the ledger, the account and CloudTrail know of one resource. A source that cannot be read
//! becomes a warning, and the others still speak.

mod changes;
mod live;
mod query;
mod trail;

pub use changes::{Involvement, Role};
pub use query::Query;
use serde::Serialize;
use stepback_model::effect::Resource;
use stepback_model::error::Result;
use stepback_model::inventory::{Item, Presence};
use stepback_model::janitor::{ExpiresBy, Sightings, key};
use stepback_model::report::Engine;
use stepback_model::time::Timestamp;
pub use trail::Trail;

use self::changes::History;
use self::live::Account;
use crate::session::Session;

/// Of those that have gone by one name. Each costs calls to CloudTrail.
const MOST_RESOURCES: usize = 20;

#[derive(Serialize)]
pub struct Answer {
    schema: u32,
    pub query: String,
    engine: Engine,
    account: String,
    region: String,
    pub resources: Vec<Dossier>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Subject {
    /// Absent for a type that stepback does not know, such as an instance.
    #[serde(rename = "type")]
    pub kind: Option<Kind>,
    pub id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// No effect is about a stack itself, only about its workloads and resources.
    Stack,
    #[serde(untagged)]
    Resource(Resource),
}

#[derive(Serialize)]
pub struct Dossier {
    #[serde(flatten)]
    pub subject: Subject,
    pub ip: Option<String>,
    pub name: Option<String>,
    /// Absent if it was not read.
    pub exists: Option<bool>,
    /// The tag's text.
    pub expires_by: Option<String>,
    pub expires_at: Option<Timestamp>,
    pub protected: bool,
    pub managed_by: Option<String>,
    pub announced_at: Option<Timestamp>,
    /// As its tags say.
    pub made_by: Option<Maker>,
    pub changes: Vec<Involvement>,
    /// Absent if it was not read.
    pub cloudtrail: Option<Trail>,
}

#[derive(Serialize)]
pub struct Maker {
    pub change: String,
    pub step: Option<String>,
    /// Set if the change belongs to an installation with another prefix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installation: Option<String>,
}

#[derive(Default)]
struct Warnings(Vec<String>);

impl Warnings {
    fn add(&mut self, warning: String) {
        if !self.0.contains(&warning) {
            self.0.push(warning);
        }
    }

    fn unless_failed<T>(&mut self, source: &str, read: Result<T>) -> Option<T> {
        read.map_err(|error| self.add(format!("{source} could not be read: {error}"))).ok()
    }
}

impl Subject {
    fn new(resource: Resource, id: &str) -> Self {
        Self { kind: Some(Kind::Resource(resource)), id: id.to_owned() }
    }

    fn stack(name: &str) -> Self {
        Self { kind: Some(Kind::Stack), id: name.to_owned() }
    }

    fn resource(&self) -> Option<Resource> {
        if let Some(Kind::Resource(resource)) = self.kind { Some(resource) } else { None }
    }
}

pub async fn ask(session: &Session, query: &Query) -> Answer {
    let (account, mut warnings) = (Account::of(session), Warnings::default());
    let mut history = History::open(session, &mut warnings).await;
    let mut subjects = history.search(query, &mut warnings).await;
    subjects.extend(account.search(query, &mut warnings).await);
    let subjects = shortlist(query, subjects, &mut warnings);

    let sightings = history.sightings(&mut warnings).await;
    let (mut cloudtrail, mut resources) = (trail::Reader::of(session), Vec::new());
    for subject in subjects {
        let item = account.read(&subject, &mut warnings).await;
        let changes = history.of(&subject, item.as_ref().and_then(Option::as_ref), &mut warnings).await;
        let mut dossier = Dossier::new(subject, item, changes, &sightings, &session.place.prefix);
        dossier.cloudtrail = cloudtrail.of_resource(&dossier, &mut warnings).await;
        resources.extend(dossier.has_news().then_some(dossier));
    }
    let place = session.place.clone();
    Answer {
        schema: 1,
        query: query.text.clone(),
        engine: session.engine(),
        account: place.account,
        region: place.region,
        resources,
        warnings: warnings.0,
    }
}

/// Each once, and the latest if they are too many. With none, CloudTrail may still know the text itself.
fn shortlist(query: &Query, found: Vec<Subject>, warnings: &mut Warnings) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for subject in found {
        if !subjects.contains(&subject) {
            subjects.push(subject);
        }
    }
    if let more @ 1.. = subjects.len().saturating_sub(MOST_RESOURCES) {
        subjects.drain(..more);
        warnings.add(format!("{more} more resources have gone by `{}`, and are left out", query.text));
    }
    if subjects.is_empty() { vec![query.literally()] } else { subjects }
}

impl Dossier {
    fn new(
        subject: Subject,
        item: Option<Option<Item>>,
        changes: Vec<Involvement>,
        sightings: &Sightings,
        prefix: &str,
    ) -> Self {
        let item = item.map(|item| item.filter(|item| item.presence != Presence::Gone));
        let exists = item.as_ref().map(Option::is_some);
        let marks = item.flatten().map(|item| item.marks).unwrap_or_default();
        let (expires_by, installation) = (marks.expires_by(), marks.other_installation(prefix).map(str::to_owned));
        let sighting = subject.resource().and_then(|resource| sightings.get(&key(resource, &subject.id)));
        // A new expiry clears an announcement, though the ledger learns that only at the janitor's next run.
        let stands = |with: &Option<String>| exists.is_none_or(|exists| exists && *with == expires_by);
        Self {
            ip: changes.iter().find_map(|change| change.ip.clone()),
            name: marks.name,
            exists,
            expires_at: match expires_by.as_deref().map(ExpiresBy::read) {
                Some(ExpiresBy::At(time)) => Some(time),
                _ => None,
            },
            protected: marks.protected,
            managed_by: marks.managed_by.as_ref().map(ToString::to_string),
            announced_at: sighting.filter(|seen| stands(&seen.announced_with)).and_then(|seen| seen.announced_at),
            made_by: marks.change.map(|change| Maker { change, step: marks.step, installation }),
            expires_by,
            subject,
            changes,
            cloudtrail: None,
        }
    }

    fn has_news(&self) -> bool {
        let is_in_trail = self.cloudtrail.as_ref().is_some_and(|trail| trail.own_calls + trail.events.len() > 0);
        self.exists == Some(true) || !self.changes.is_empty() || is_in_trail
    }
}

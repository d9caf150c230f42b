//! What the janitor keeps: the survey of the current run, its sightings, and the creates in doubt.

use std::collections::BTreeMap;

use stepback_model::error::Result;
use stepback_model::ids::ChangeId;
use stepback_model::janitor::{Doubt, Found, Sightings};

use crate::changes::head_key;
use crate::item::{Key, Stored, Write};
use crate::{Head, Ledger};

/// Runs take turns, by a lock, so each overwrites the last one's.
const SURVEY: &str = "janitor#survey";
const SIGHTINGS: &str = "janitor#sightings";
const DOUBTS: &str = "doubts";
/// They are written in one transaction, which holds 100 items and 4 MB.
const BUCKETS: u8 = 16;

pub(crate) fn doubts_write(id: &ChangeId, doubts: &[Doubt]) -> Option<Write> {
    (!doubts.is_empty()).then(|| Write::overwrite(Key::new(DOUBTS, id), &doubts))
}

fn buckets(sightings: &Sightings) -> BTreeMap<u8, Sightings> {
    let mut buckets: BTreeMap<u8, Sightings> = (0..BUCKETS).map(|number| (number, Sightings::new())).collect();
    for (key, sighting) in sightings {
        let number = key.bytes().fold(0, u8::wrapping_add) % BUCKETS;
        buckets.entry(number).or_default().insert(key.clone(), sighting.clone());
    }
    buckets
}

fn changed(old: &Sightings, new: &Sightings) -> Vec<Write> {
    let differing = buckets(new).into_iter().zip(buckets(old)).filter(|(new, old)| new != old);
    differing
        .map(|((number, bucket), _)| Write::overwrite(Key::new(SIGHTINGS, format!("{number:02}")), &bucket))
        .collect()
}

impl Ledger {
    /// Writes from page `first` on, and gives the number of pages so far.
    pub async fn save_survey(&self, first: usize, found: &[Found]) -> Result<usize> {
        if found.is_empty() { Ok(first) } else { self.save_pages(SURVEY, first, found).await }
    }

    pub async fn survey(&self, pages: usize) -> Result<Vec<Found>> {
        self.first_pages(SURVEY, pages).await
    }

    pub async fn sightings(&self) -> Result<Sightings> {
        Ok(self.query::<Sightings>(SIGHTINGS).await?.into_iter().flat_map(|(_, bucket)| bucket.value).collect())
    }

    /// Saves them along with the head.
    pub async fn save_sightings(&self, head: &Stored<Head>, old: &Sightings, new: &Sightings) -> Result<()> {
        self.commit(changed(old, new).into_iter().chain([Write::replace(head_key(&head.id), head)]).collect()).await
    }

    pub async fn amend_sightings(&self, old: &Sightings, new: &Sightings) -> Result<()> {
        let writes = changed(old, new);
        if writes.is_empty() { Ok(()) } else { self.commit(writes).await }
    }

    pub async fn doubts(&self) -> Result<Vec<Doubt>> {
        Ok(self.query::<Vec<Doubt>>(DOUBTS).await?.into_iter().flat_map(|(_, doubts)| doubts.value).collect())
    }
}

//! Replaces the tags in a request by the ids of the resources that have them.
//!
//! That happens once, before the change takes its locks. The ledger then holds the request with its ids, so an
//! approval, a recovery and an undo all mean the same resources, wherever the tags have moved since.

use std::cmp::Reverse;
use std::marker::PhantomData;

use stepback_core::{Action, ChangeInput, Context, Spec, TagSearch, Tagged};
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::report::Outcome;
use stepback_model::request::{Request, Selector, Wanted};
use stepback_model::tags::NAME_TAG;
use stepback_model::text::{distance, shortened};
use stepback_model::time::Seconds;

use crate::next::{Destination, Next, Opened};
use crate::reports::report;
use crate::within::TRANSACTION;

const MOST_LISTED: usize = 10;
/// In a large account, the search for candidates must not use up the function's time and so lose the refusal.
const TIME_FOR_CANDIDATES: Seconds = Seconds(20);

/// The function that finds a request's resources in the service `S`.
pub struct FindTagged<S>(PhantomData<S>);

impl<S: TagSearch> Action for FindTagged<S> {
    const SPEC: Spec = S::SEARCH;
    type Input = ChangeInput;
    type Output = Opened;

    async fn run(cx: &Context, ChangeInput { mut change }: ChangeInput) -> Result<Opened> {
        let header = if change.plan_only() { None } else { Some(cx.ledger.fence(&change).await?) };
        if header.is_some() {
            // A retry keeps the ids that an earlier try has saved.
            let stored = cx.ledger.request(&change.id).await?;
            if cx.workflows.selectors(&stored).is_empty() {
                change.request.fields = stored.fields;
                return Ok(Opened::going_on(change, Next::to(Destination::Resolve)));
            }
        }
        match with_ids::<S>(cx, &change).await? {
            Ok(request) => change.request = request,
            Err(reasons) => {
                let refused = report(cx, &change, Outcome::Refused).because(Self::SPEC.name, reasons);
                return Ok(Opened::going_on(change, Next::verdict(refused)));
            }
        }
        if let Some(header) = &header {
            cx.ledger.save_request(header, &change.request).await?;
        }
        Ok(Opened::going_on(change, Next::to(Destination::Resolve)))
    }
}

/// The change's request with ids in place of its tags, or every reason to refuse it.
async fn with_ids<S: TagSearch>(cx: &Context, change: &Change) -> Result<Result<Request, Vec<Error>>> {
    let (began, mut all) = (cx.now(), Vec::<Matches>::new());
    for selector in cx.workflows.selectors(&change.request) {
        // The same tags must mean the same resources in every step, even if two reads would disagree.
        let listed =
            match all.iter().find(|own| (own.selector.types, &own.selector.tags) == (selector.types, &selector.tags)) {
                Some(earlier) => [&earlier.live[..], &earlier.gone].concat(),
                None => S::with_tags(cx, selector.types, &selector.tags).await?,
            };
        all.push(Matches::new(selector, listed));
    }
    let is_ambiguous = all.iter().any(Matches::is_ambiguous);
    // A pipeline may have created or tagged the resource just before it sent the request.
    let may_lag = !change.plan_only() && began < change.settle().after(change.started_at);
    if let Some(Matches { selector, .. }) = all.iter().find(|own| own.is_missing() && may_lag && !is_ambiguous) {
        return Err(Error::not_ready(format!("Waiting for AWS to show some {} with {selector}", kinds(selector))));
    }
    let mut reasons = Vec::new();
    for matches in &all {
        if matches.is_ambiguous() {
            reasons.push(matches.several());
        } else if matches.is_missing() {
            let has_time = cx.now() < TIME_FOR_CANDIDATES.after(began);
            let mut reason =
                matches.none(if has_time { similar::<S>(cx, &matches.selector).await } else { Vec::new() });
            if change.request.workflow == TRANSACTION {
                reason.hint += ". For what an earlier step creates, use that step's output";
            }
            reasons.push(reason);
        }
    }
    if !reasons.is_empty() {
        return Ok(Err(reasons));
    }
    let ids = |selector: Selector| all.iter().find(|matches| matches.selector == selector).map(Matches::ids);
    let unusable = |problem: Error| {
        Error::conflict("UnusableMatches", format!("With the ids that the tags select: {}", problem.message))
            .hint(problem.hint)
    };
    Ok(cx.workflows.with_ids(&change.request, ids).map_err(|problems| problems.into_iter().map(unusable).collect()))
}

/// The resources that have all of one selector's tags, in the order of their ids.
struct Matches {
    selector: Selector,
    live: Vec<Tagged>,
    gone: Vec<Tagged>,
}

impl Matches {
    fn new(selector: Selector, mut listed: Vec<Tagged>) -> Self {
        listed.retain(|one| shared_tags(&selector, one) == selector.tags.len());
        listed.sort_by(|a, b| a.id.cmp(&b.id));
        listed.dedup_by(|a, b| a.id == b.id);
        let is_listed = |id: &String| listed.binary_search_by(|one| one.id.cmp(id)).is_ok();
        let distinct = listed.iter().filter(|one| !one.same_as.as_ref().is_some_and(is_listed));
        let (gone, live) = distinct.cloned().partition(|one| one.is_gone);
        Self { selector, live, gone }
    }

    /// A list that only limits the change also takes what is leaving. A failover must be able to take its address
    /// from an instance that hangs while it shuts down.
    fn ids(&self) -> Vec<String> {
        let leaving = self.gone.iter().filter(|one| one.is_leaving && self.selector.wanted == Wanted::Any);
        self.live.iter().chain(leaving).map(|one| one.id.clone()).collect()
    }

    fn is_missing(&self) -> bool {
        self.live.is_empty() && self.selector.wanted != Wanted::Any
    }

    fn is_ambiguous(&self) -> bool {
        self.live.len() > 1 && self.selector.wanted == Wanted::One
    }

    fn several(&self) -> Error {
        let Self { selector, live, .. } = self;
        let (field, kinds, count) = (&selector.field, kinds(selector), live.len());
        let message = format!("`{field}` takes one {kinds}, and {count} have {selector}: {}", list(selector, live));
        Error::conflict("SeveralMatches", message).hint("Add a tag that only one of them has, or write its id")
    }

    fn none(&self, similar: Vec<Tagged>) -> Error {
        let Self { selector, gone, .. } = self;
        let mut message = format!("`{}` matches nothing: no {} has {selector}", selector.field, kinds(selector));
        for (heading, others) in [("Gone, and still tagged", gone), ("Candidates", &similar)] {
            message.extend((!others.is_empty()).then(|| format!(". {heading}: {}", list(selector, others))));
        }
        Error::new(Kind::NotFound, "NoMatch", message)
            .hint("Check the account, the region and the tags. They must match exactly, also in letter case")
    }
}

fn shared_tags(selector: &Selector, resource: &Tagged) -> usize {
    selector.tags.iter().filter(|(key, value)| resource.tags.get(*key) == Some(value)).count()
}

/// What a selector that matches nothing may have meant, the likeliest first. The refusal stands even if that cannot
/// be read.
async fn similar<S: TagSearch>(cx: &Context, selector: &Selector) -> Vec<Tagged> {
    let Some((key, value)) = selector.tags.get_key_value(NAME_TAG).or(selector.tags.first_key_value()) else {
        return Vec::new();
    };
    let mut listed = S::with_key(cx, selector.types, key).await.unwrap_or_default();
    listed.retain(|one| !one.is_gone && one.tags.contains_key(key));
    listed.sort_by_cached_key(|one| {
        (Reverse(shared_tags(selector, one)), distance(value, &one.tags[key]), one.id.clone())
    });
    listed
}

/// Such as "instance or interface".
fn kinds(selector: &Selector) -> String {
    selector.types.join(" or ").replace('-', " ")
}

/// Shows each resource with its name, and with the tags in which it differs from the selector.
fn list(selector: &Selector, resources: &[Tagged]) -> String {
    let describe = |one: &Tagged| {
        let differs = |(key, value): &(&String, &String)| {
            *key != NAME_TAG && selector.tags.get(*key).is_some_and(|wanted| wanted != *value)
        };
        let tags = one.tags.iter().filter(differs).map(|(key, value)| format!("{key}={value}"));
        let notes = one.tags.get(NAME_TAG).cloned().into_iter().chain(tags).chain(one.detail.clone());
        match Vec::from_iter(notes.map(|note| shortened(&note, 64))).join(", ") {
            notes if notes.is_empty() => format!("`{}`", one.id),
            notes => format!("`{}` ({notes})", one.id),
        }
    };
    let more = resources.len().checked_sub(MOST_LISTED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    Vec::from_iter(resources.iter().take(MOST_LISTED).map(describe).chain(more)).join(", ")
}

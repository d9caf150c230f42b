//! What is known of a resource.

use stepback_client::Workflows;
use stepback_client::why::{Explanation, Finding, Involvement, Role, Trail};
use stepback_model::tags::ExpiresBy;
use stepback_model::time::Timestamp;

use super::{section, with_verb};
use crate::terminal::table;

pub fn lines(answer: &Explanation, whereabouts: &str, now: Timestamp, workflows: &Workflows) -> Vec<String> {
    let query = &answer.query;
    let mut lines = vec![match (answer.resources.is_empty(), answer.warnings.is_empty()) {
        (true, true) => format!("Nothing is known of `{query}` in {whereabouts}"),
        (true, false) => format!("Nothing is known of `{query}` from what could be read in {whereabouts}"),
        (false, _) => format!("What is known of `{query}` in {whereabouts}"),
    }];
    for finding in &answer.resources {
        let changes = finding.changes.iter().flat_map(|own| change(own, workflows));
        let changes = Vec::from_iter(changes.map(|line| answer.names.annotate(&line)));
        let changes = if changes.is_empty() { vec!["none is known".to_owned()] } else { changes };
        let others = finding.cloudtrail.as_ref().map(others).unwrap_or_default();
        let parts = [facts(finding, now), section("Changes", changes), section("Others, by CloudTrail", others)];
        lines.extend(section(&title(finding), parts.concat()));
    }
    lines.extend(section("Warnings", &answer.warnings));
    if answer.resources.is_empty() || answer.resources.iter().any(|finding| finding.cloudtrail.is_some()) {
        lines.extend([String::new(), "CloudTrail is about five minutes behind, and keeps 90 days.".to_owned()]);
    }
    lines
}

fn title(finding: &Finding) -> String {
    let kind = finding.subject.kind.as_ref().map(|kind| format!("{kind} ")).unwrap_or_default();
    let ip = finding.ip.as_ref().map(|ip| format!(" (`{ip}`)")).unwrap_or_default();
    let name = finding.name.as_ref().or(finding.name_tag.as_ref());
    let name = name.map(|name| format!(", named `{name}`")).unwrap_or_default();
    format!("{kind}`{}`{ip}{name}", finding.subject.id)
}

fn facts(finding: &Finding, now: Timestamp) -> Vec<String> {
    let expiry = match finding.expires_by.as_deref().map(|tag| ExpiresBy::read(tag).passed(now)) {
        None => "has no `ExpiresBy` tag".to_owned(),
        Some(Ok(time)) => format!("expired at {time:.0}"),
        Some(Err(reason)) => reason,
    };
    let existence = match finding.exists {
        Some(true) => format!("It exists, and {expiry}"),
        Some(false) => "It does not exist".to_owned(),
        None => "Whether it exists now was not read".to_owned(),
    };
    let maker = finding.made_by.as_ref().map(|maker| {
        let step = maker.step.as_ref().map(|step| format!(", in step `{step}`")).unwrap_or_default();
        let whose =
            maker.installation.as_ref().map(|prefix| format!(" of installation `{prefix}`")).unwrap_or_default();
        format!("Its tags say that change `{}`{whose} made it{step}", maker.change)
    });
    let facts = [
        Some(existence),
        finding.announced_at.map(|time| format!("The janitor announced its deletion at {time:.0}")),
        finding.protected.then(|| "It is tagged `stepback:protect`".to_owned()),
        finding.managed_by.as_ref().map(|manager| format!("It is managed by {manager}")),
        maker,
    ];
    facts.into_iter().flatten().collect()
}

fn change(change: &Involvement, workflows: &Workflows) -> Vec<String> {
    let role = |role: &Role| match role {
        Role::Made => "made it",
        Role::Altered => "altered it",
        Role::Deleted if change.by_janitor => "deleted it for the janitor",
        Role::Deleted => "deleted it",
        Role::ReliesOn => "relied on it",
        Role::Locked if change.is_open => "holds its lock",
        Role::Locked => "only held its lock",
    };
    let roles = change.roles.iter().map(role).collect::<Vec<_>>().join(" and ");
    let kind = change.undoes.as_ref().map_or(change.workflow.to_string(), |subject| format!("undo of `{subject}`"));
    let undone = change.undone_by.as_ref().map(|undo| format!(", undone by `{undo}`")).unwrap_or_default();
    let heading = format!("{:.0}  `{}` ({kind}, {}{undone}) {roles}", change.started_at, change.id, change.status);
    let writes =
        change.writes.iter().map(|write| format!("    {:.0}  {}", write.at, with_verb(&write.effect, workflows)));
    [heading].into_iter().chain(writes).collect()
}

fn others(trail: &Trail) -> Vec<String> {
    let rows = trail.events.iter().map(|call| {
        let failure = call.error.as_ref().map(|code| format!("failed: {code}")).unwrap_or_default();
        vec![call.at.map(|at| format!("{at:.0}")).unwrap_or_default(), call.action.clone(), call.by.clone(), failure]
    });
    let notes = [
        trail.events.is_empty().then(|| "no write".to_owned()),
        (trail.own_calls > 0).then(|| format!("stepback's own calls, not listed: {}", trail.own_calls)),
        (!trail.is_complete).then(|| "There are older events, which were not read".to_owned()),
    ];
    table("", &rows.collect::<Vec<_>>()).into_iter().chain(notes.into_iter().flatten()).collect()
}

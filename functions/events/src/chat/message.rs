//! What a message says. It has no outputs, which may hold a secret from a user's step.

use serde_json::{Value, json};
use stepback_core::Context;
use stepback_model::effect::Effect;
use stepback_model::report::{Outcome, Report};
use stepback_model::request::Origin;
use stepback_model::text::{capitalised, sha256};
use stepback_model::time::Timestamp;
use stepback_model::vocabulary::Vocabulary;

use super::inert::{self, code};

/// Amazon Q Developer drops a message whose description has more than 8,000 characters. This limit is in bytes.
const LONGEST_DESCRIPTION: usize = 7_500;
const LONGEST_SENTENCE: usize = 400;
const LONGEST_ITEM: usize = 240;
const MOST_ITEMS: usize = 8;

/// The message for a change that has ended. `highlights` take the place of its effects.
pub fn result(cx: &Context, report: &Report, highlights: Option<Vec<String>>) -> Value {
    let (emoji, ending) = match report.outcome {
        _ if report.abandoned => ("warning", "was abandoned"),
        Outcome::Refused if report.is_revert => ("rotating_light", "was refused, and the change is still in place"),
        Outcome::Done | Outcome::Unchanged | Outcome::Planned => ("white_check_mark", "is done"),
        Outcome::Invalid => ("no_entry", "has an invalid request"),
        Outcome::Refused => ("no_entry", "was refused, and changed nothing"),
        Outcome::RolledBack => ("leftwards_arrow_with_hook", "was rolled back"),
        Outcome::Stuck => ("rotating_light", "is stuck, and keeps its locks"),
    };
    let mut lines = Vec::new();
    lines.extend(report.reverts_at.map(|at| format!("It reverts at {at}.")));
    if let Some(cause) = &report.cause {
        let what = report.names.annotate(&format!("{}: {}", cause.step, cause.error));
        lines.push(format!("Cause: {}", code(&what, LONGEST_SENTENCE)));
        lines.push(format!("Hint: {}", code(&cause.error.hint, LONGEST_SENTENCE)));
    }
    // Nobody is watching a revert, and its warning says whether it will be tried again.
    if report.is_revert {
        lines.extend(warnings(report));
    }
    let list = |name: &str, heading: &str, effects: &[Effect]| {
        let total = report.counts.get(name).copied().unwrap_or(effects.len());
        listed(
            heading,
            effects.iter().map(|effect| report.names.annotate(&cx.workflows.describe_effect(effect))),
            total,
        )
    };
    lines.extend(list("left", "Left in the account", &report.left));
    match highlights {
        Some(highlights) => lines.extend(listed("In this run", highlights.iter().cloned(), highlights.len())),
        None => {
            lines.extend(list("created", "Created", &report.created));
            lines.extend(list("changed", "Changed", &report.changed));
            lines.extend(list("deleted", "Deleted", &report.deleted));
        }
    }
    notification(cx, report, (emoji, ending), lines, next_steps(cx, report))
}

/// The message for a plan that waits for approval.
pub fn proposal(cx: &Context, report: &Report, deadline: Timestamp) -> Value {
    let steps = report.plan.as_ref().map_or(&[][..], |plan| &plan.steps);
    let mut lines = vec![format!("It waits until {deadline:.0}.")];
    lines.extend(steps.iter().any(|step| step.irreversible).then(|| "It has a step that CANNOT BE UNDONE.".to_owned()));
    lines.extend(listed("Steps", steps.iter().map(|step| report.names.annotate(&step.summary)), steps.len()));
    lines.extend(warnings(report));
    let foreign = Vec::from_iter(report.plan.iter().flat_map(|plan| &plan.not_created_by_stepback));
    lines.extend(listed("Not created by stepback", foreign.iter().map(|id| report.names.beside(id)), foreign.len()));
    let next = [("Read the whole plan", "show"), ("Approve it", "approve"), ("Reject it", "reject")];
    let next = next.map(|(what, verb)| (what, on_change(cx, report, verb)));
    notification(cx, report, ("raised_hand", "waits for approval"), lines, next.into())
}

fn warnings(report: &Report) -> Vec<String> {
    listed("Warnings", report.warnings.iter().map(|warning| report.names.annotate(warning)), report.warnings.len())
}

/// The commands that come next, each after what it does.
fn next_steps(cx: &Context, report: &Report) -> Vec<(&'static str, String)> {
    let region = report.region.as_deref().unwrap_or_default();
    if report.outcome == Outcome::Invalid {
        return vec![("Correct the request, and check it", cx.command("plan FILE", region))];
    }
    // What is refused this early is not in the ledger.
    if report.outcome == Outcome::Refused && report.cause.as_ref().is_some_and(|cause| cause.step == "Open") {
        return vec![("See the latest changes", cx.command("list --limit 10", region))];
    }
    let what = match report.outcome {
        _ if report.is_stuck_on_outage() => "When AWS works again, continue",
        Outcome::Stuck => "Mend the cause, then continue",
        _ if report.reverts_at.is_some() => "To keep it",
        _ => "Next",
    };
    let mut next = Vec::from_iter(report.next_command.clone().map(|command| (what, command)));
    next.push(("See the whole result", on_change(cx, report, "show")));
    let has_written = !report.created.is_empty() || !report.changed.is_empty();
    if report.outcome == Outcome::Done && report.undoes.is_none() && has_written && report.deleted.is_empty() {
        next.push(("To take it back", on_change(cx, report, "undo")));
    }
    next
}

fn on_change(cx: &Context, report: &Report, verb: &str) -> String {
    let id = report.id.as_ref().map_or("ID", |id| id.as_str());
    cx.command(format_args!("{verb} {id}"), report.region.as_deref().unwrap_or_default())
}

/// A heading with the first of `total` items, or nothing if there are none.
fn listed(heading: &str, items: impl Iterator<Item = String>, total: usize) -> Vec<String> {
    let mut lines: Vec<String> =
        items.take(MOST_ITEMS).map(|item| format!("• {}", code(&item, LONGEST_ITEM))).collect();
    if total > lines.len() {
        lines.push(format!("• and {} more", total - lines.len()));
    }
    if total > 0 {
        lines.insert(0, format!("{heading}:"));
    }
    lines
}

/// Says who has done something, and why, if either is known.
fn by(done: &str, Origin { started_by, reason }: &Origin) -> Option<String> {
    let who = started_by.as_ref().map(|who| format!(" by {}", code(who, LONGEST_ITEM))).unwrap_or_default();
    let why = reason.as_ref().map(|why| format!(": {}", code(why, LONGEST_SENTENCE))).unwrap_or_default();
    (started_by.is_some() || reason.is_some()).then(|| format!("{}{who}{why}", capitalised(done)))
}

fn notification(
    cx: &Context,
    report: &Report,
    (emoji, ending): (&str, &str),
    details: Vec<String>,
    next: Vec<(&str, String)>,
) -> Value {
    let workflow = report.workflow.as_ref().map_or(cx.workflows.program, |workflow| workflow.as_str());
    let what = match (&report.undoes, &report.keeps) {
        (Some(_), _) if report.is_revert => "The revert of ",
        (Some(_), _) => "The undo of ",
        (_, Some(_)) => "Keeping ",
        _ => "",
    };
    let title = format!("{what}{workflow} {ending}");
    let id = report.id.as_ref().map_or("", |id| id.as_str());
    let (account, region) = (report.account.clone().unwrap_or_default(), report.region.clone().unwrap_or_default());

    let mut lines = vec![format!("Change {}, account {account} in {region}", code(id, LONGEST_ITEM))];
    lines.extend(report.undoes.iter().map(|subject| format!("Undoes {}", code(subject.as_str(), LONGEST_ITEM))));
    lines.extend(report.keeps.iter().map(|subject| format!("Keeps {}", code(subject.as_str(), LONGEST_ITEM))));
    lines.extend(by("started", &report.origin));
    // A list that was cut short has lost its latest act.
    let latest = report.acts.last().filter(|_| !report.counts.contains_key("acts"));
    lines.extend(latest.and_then(|act| by(act.act.past(), &act.origin)));
    // Whole lines are dropped, because a cut inside one would leave its code span open.
    let mut description = String::new();
    for line in lines.into_iter().chain(details) {
        if description.len() + line.len() > LONGEST_DESCRIPTION {
            description.push('…');
            break;
        }
        description += &format!("{line}\n");
    }
    let next: Vec<String> = next.iter().map(|(what, line)| format!("{what}: {}", inert::command(line))).collect();
    // An undo or a keep joins the thread of the change that it is for.
    let thread = json!([
        cx.settings.prefix,
        account,
        region,
        report.undoes.as_ref().or(report.keeps.as_ref()).or(report.id.as_ref())
    ]);
    json!({
        "version": "1.0",
        "source": "custom",
        "content": {
            "textType": "client-markdown",
            "title": format!(":{emoji}: {title}"),
            "description": description.trim_end(),
            "nextSteps": next,
        },
        "metadata": { "threadId": &sha256(thread.to_string())[..32], "summary": title },
    })
}

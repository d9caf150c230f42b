//! Judges what the survey found, and saves the report and the deletions.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::json;
use stepback_action::{Action, Condition, Context, LedgerAccess, Permission, Scope, Spec};
use stepback_aws::unless_code;
use stepback_ledger::{NO_TABLE, Phase};
use stepback_lifecycle::reports::report;
use stepback_lifecycle::{Next, Stage, gate};
use stepback_model::change::Change;
use stepback_model::error::Result;
use stepback_model::ids::StepKey;
use stepback_model::janitor::{self, Deletion, Doubt, Found, Judgement, REPORT, Sightings, Verdict, summary};
use stepback_model::place::Place;
use stepback_model::plan::{PlanView, StepView};
use stepback_model::report::{Outcome, Report};
use stepback_model::tags::Origin;
use stepback_model::text::sha256;

use crate::objections::Objections;
use crate::survey::Cursor;
use crate::{DELETIONS, ROWS_IN_RESULT, WARNINGS, request_of};

/// A plan travels whole, as an execution's output.
const MOST_STEPS_SHOWN: usize = 300;

/// The janitor must see which changes are open in the region's other installations, and nothing else there.
const OTHER_LEDGERS: Permission = Scope::of("dynamodb", &["table/*-ledger"])
    .when(Condition::AllAmong("dynamodb:LeadingKeys", &["changes", "open"]))
    .allows(&["dynamodb:GetItem", "dynamodb:Query"]);

/// For a plan it also makes the survey.
const READS: &[Permission] = &[
    stepback_ec2::SURVEY_PERMISSIONS,
    stepback_ec2::CONTENT_PERMISSIONS,
    stepback_ec2::REVERSE_DNS_PERMISSIONS,
    stepback_batch::SURVEY_PERMISSIONS,
    stepback_lookup::SUBNET_USER_PERMISSIONS,
    stepback_lookup::STACK_PERMISSIONS,
    stepback_route53::SEARCH_PERMISSIONS,
    stepback_route53::RECORD_PERMISSIONS,
    OTHER_LEDGERS,
];

pub struct Judge;

#[derive(Deserialize)]
pub struct Input {
    change: Change,
    cursor: Cursor,
    execution: String,
}

impl Action for Judge {
    const SPEC: Spec =
        Spec::new("Judge", "Decides what to announce, delete and keep").needs(READS).ledger(LedgerAccess::Write).slow();
    type Input = Input;
    type Output = Next;

    async fn run(cx: &Context, Input { change, cursor, execution }: Input) -> Result<Next> {
        let ledger = &cx.ledger;
        let head = if change.plan_only() { None } else { Some(ledger.fence(&change).await?) };
        if head.as_ref().is_some_and(|head| head.phase == Phase::Running) {
            return Ok(Next::to(Stage::Forward));
        }
        let (remembered, judgement) =
            judge(cx, &change, cursor, &Place::of_arn(&execution, &cx.settings.prefix)).await?;
        let announced: Vec<_> =
            judgement.rows.iter().filter(|row| row.verdict == Verdict::Announced).map(|row| &row.id).collect();
        let digest =
            sha256(json!([change.account, change.region, judgement.deletions, announced]).to_string())[..16].to_owned();
        let base = Report {
            outputs: summary(&judgement.rows, ROWS_IN_RESULT),
            warnings: judgement.warnings.clone(),
            ..report(cx, &change, Outcome::Planned)
        };
        let mut head = match gate::pass(cx, &change, head, (view(&judgement), &digest), base).await? {
            Ok(head) => head,
            Err(instead) => return Ok(instead),
        };
        head.check_may_go_on(cx.now())?;
        ledger.save_list(&change.id, REPORT, &judgement.rows).await?;
        ledger.save_list(&change.id, DELETIONS, &judgement.deletions).await?;
        ledger.save_list(&change.id, WARNINGS, &judgement.warnings).await?;
        (head.phase, head.planned_at) = (Phase::Running, Some(cx.now()));
        // Together, so that a grace begins only with a run whose result will announce it.
        ledger.save_sightings(&head, &remembered, &judgement.sightings).await?;
        Ok(Next::to(Stage::Forward))
    }
}

/// Also gives the sightings as they were.
async fn judge(cx: &Context, change: &Change, mut cursor: Cursor, place: &Place) -> Result<(Sightings, Judgement)> {
    let (ledger, request) = (&cx.ledger, request_of(change)?);
    let mut found =
        if change.plan_only() { cursor.read_all(cx, request).await? } else { ledger.survey(cursor.pages).await? };
    // After the survey, so that whatever made a resource in it is either seen here or has ended.
    let open = unless_code(ledger.open_heads().await, NO_TABLE)?.unwrap_or_default();
    let sightings = unless_code(ledger.sightings().await, NO_TABLE)?.unwrap_or_default();
    let doubts = doubts(cx, &found).await?;
    let locks: BTreeMap<_, _> =
        open.iter().flat_map(|head| head.locks.iter().map(|key| (key.clone(), head.id.clone()))).collect();
    let open_changes: BTreeSet<_> = open.iter().map(|head| head.id.clone()).collect();
    let now = cx.now();
    let weigh = |found: &[Found]| {
        let (unread, sightings, doubts) = (&cursor.unread, &sightings, &doubts);
        let (locks, open_changes) = (&locks, &open_changes);
        janitor::judge(request, &janitor::Survey { place, now, found, unread, sightings, doubts, locks, open_changes })
    };
    let mut judgement = weigh(&found);
    let objections = Box::pin(Objections::find(cx, &found, &judgement.rows)).await?;
    // What stays may keep others in use, so everything is weighed again.
    if !objections.is_empty() {
        objections.enter_in(&mut found);
        judgement = weigh(&found);
    }
    judgement.warnings.extend(objections.warnings);
    Ok((sightings, judgement))
}

/// The unanswered creates of the changes that have anything left in the account.
async fn doubts(cx: &Context, found: &[Found]) -> Result<Vec<(Origin, Doubt)>> {
    let makers: BTreeSet<&str> = found.iter().filter_map(|found| found.item.marks.change.as_deref()).collect();
    let all = unless_code(cx.ledger.doubts().await, NO_TABLE)?.unwrap_or_default();
    let mut doubts = Vec::new();
    for doubt in all.into_iter().filter(|doubt| makers.contains(doubt.change.as_str())) {
        let head = cx.ledger.head(&doubt.change).await?;
        doubts.extend(head.map(|head| (Origin::of(&cx.settings.prefix, &head.id, head.started_at), doubt)));
    }
    Ok(doubts)
}

fn view(judgement: &Judgement) -> PlanView {
    let doomed: BTreeSet<_> = judgement.deletions.iter().map(|deletion| (deletion.resource, &deletion.id)).collect();
    let rows = judgement.rows.iter().filter(|row| doomed.contains(&(row.resource, &row.id)));
    let step = |deletion: &Deletion| StepView {
        step: StepKey::of("Delete", Some(&deletion.id)),
        summary: format!("Delete {} `{}`, by `{}`", deletion.resource, deletion.id, deletion.workflow),
        undo: Vec::new(),
        irreversible: true,
    };
    let mut steps: Vec<StepView> = judgement.deletions.iter().map(step).collect();
    if let (Some(more @ 1..), Some(last)) =
        (steps.len().checked_sub(MOST_STEPS_SHOWN), steps.get_mut(MOST_STEPS_SHOWN - 1))
    {
        last.summary += &format!(", and then {more} more");
    }
    steps.truncate(MOST_STEPS_SHOWN);
    PlanView { steps, monthly_cost_usd: -rows.map(|row| row.monthly_cost_usd).sum::<f64>(), ..PlanView::default() }
}

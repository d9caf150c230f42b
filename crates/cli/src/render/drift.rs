//! The answer of `check`.

use stepback_client::{Drift, DriftReport, DriftVerdict, Workflows};

use super::{section, shell_word, with_verb};

pub fn lines(report: &DriftReport, workflows: &Workflows) -> Vec<String> {
    let DriftReport { id, workflow, status, account, region, verdict, differences, in_place, unread, .. } = report;
    let headline = match (verdict, &report.undone_by) {
        (DriftVerdict::NotMade, _) => format!("`{id}` ended {status}, so it never took effect"),
        (_, Some(undo)) => format!("`{id}` has been undone, by `{undo}`"),
        (DriftVerdict::Drifted, _) => format!("not all that `{id}` set is still in place"),
        (DriftVerdict::Halfway, _) => format!("`{id}` stopped halfway, and what it had done by then is still there"),
        (DriftVerdict::InPlace, _) => format!("what `{id}` set is still in place"),
        _ => format!("`{id}` set nothing that can be read back"),
    };
    let mut lines =
        vec![format!("{verdict}: {headline}"), format!("  {workflow}, ended {status}, account {account} in {region}")];
    lines.extend(section("Differences", differences.iter().flat_map(|drift| difference(drift, workflows))));
    lines.extend(section("Still in place", in_place.iter().map(|effect| with_verb(effect, workflows))));
    lines.extend(section("Not read back", unread.iter().map(|effect| with_verb(effect, workflows))));
    lines.iter_mut().for_each(|line| *line = report.names.annotate(line));
    let mut advice = Vec::new();
    if let Some(drift) = differences.iter().find(|drift| drift.changed_by.is_none()) {
        let (program, resource) = (workflows.program, shell_word(&drift.effect.property.id));
        advice.push(format!("hint: `{program} why {resource}` shows what is known of who changed it"));
    }
    if differences.iter().any(|drift| drift.is_old_value_back && drift.changed_by.is_none()) {
        let show = format!("{} show {id} --terraform", workflows.program);
        // That command advises only values that are in place, so the change must be made again first.
        advice.push(format!("hint: If Terraform did that, run the request again, and then follow `{show}`"));
    }
    lines.extend((!advice.is_empty()).then(String::new).into_iter().chain(advice));
    lines
}

fn difference(drift: &Drift, workflows: &Workflows) -> [String; 2] {
    let Drift { effect, now, is_gone, is_old_value_back, changed_by } = drift;
    let value = now.as_ref().map_or("none".to_owned(), |value| format!("`{value}`"));
    let found = match (is_gone, is_old_value_back) {
        (true, _) => format!("The {} is gone", effect.property.resource),
        _ if effect.deletes() => "It exists again".to_owned(),
        (_, true) if now.is_none() => "The old value is back: there is none".to_owned(),
        (_, true) => format!("The old value is back: it is {value} again"),
        _ => format!("It is now {value}"),
    };
    let who = changed_by.as_ref().map_or("No later change did that".to_owned(), |id| format!("Change `{id}` did that"));
    [with_verb(effect, workflows), format!("  {found}. {who}")]
}

//! `install` and `uninstall`.

use serde_json::{Value, json};
use stepback_client::installation::artifacts::Folder;
use stepback_client::installation::notice::while_upgrading;
use stepback_client::installation::stack::{Parameters, Stack, Stacks};
use stepback_client::installation::{bucket, ledger};
use stepback_client::{Error, Result};
use stepback_infra::{TEMPLATE, VERSION, switch_of};
use stepback_ledger::Head;
use stepback_model::request::{Input, Workflow};
use stepback_model::text::{listed, nearest};

use crate::args::Install;
use crate::session::Session;
use crate::status::Status;
use crate::terminal;

/// What the command line asks of the installation, checked before any call to AWS.
pub struct Wishes {
    folder: Folder,
    parameters: Parameters,
}

fn parameter_names() -> Vec<String> {
    let template: Value = serde_json::from_str(TEMPLATE).unwrap_or_default();
    template["Parameters"].as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect()
}

impl Wishes {
    pub fn check(flags: Install) -> Result<Self> {
        let mut known = parameter_names();
        known.retain(|name| name != "Prefix" && name != "ArtifactPrefix");
        if let Some((name, _)) = flags.parameters.iter().find(|(name, _)| !known.contains(name)) {
            let hint = nearest(name, known.iter().map(String::as_str))
                .map_or(format!("Use one of {}", listed(&known)), |meant| format!("Did you mean `{meant}`?"));
            return Err(Error::usage(format!("`{name}` is not a parameter that can be set"), hint));
        }
        let mut parameters: Parameters = flags.parameters.into_iter().collect();
        check_guards(&mut parameters)?;
        parameters.get("JanitorRequest").map_or(Ok(()), |request| check_janitor_request(request))?;
        parameters.extend(flags.architecture.map(|architecture| ("Architecture".to_owned(), architecture)));
        parameters.extend(flags.bucket.map(|bucket| ("ArtifactBucket".to_owned(), bucket)));
        if !flags.workflows.is_empty() {
            parameters.extend(
                Workflow::ALL
                    .iter()
                    .map(|workflow| (switch_of(*workflow), flags.workflows.contains(workflow).to_string())),
            );
        }
        // A service that could join but not leave could never be deleted.
        let is_set = |workflow, value| parameters.get(&switch_of(workflow)).is_some_and(|own| own == value);
        if is_set(Workflow::EnvLeave, "false") && !is_set(Workflow::EnvJoin, "false") {
            return Err(Error::usage("`env-join` needs `env-leave`", "Install both, or neither"));
        }
        Ok(Self { folder: Folder::find(flags.artifacts)?, parameters })
    }
}

/// An unset shell variable must not take a guard off the installation. The word `none` does that on purpose.
fn check_guards(parameters: &mut Parameters) -> Result<()> {
    for name in ["PermissionsBoundary", "ApprovalWorkflows", "NotificationEmail"] {
        match parameters.get_mut(name) {
            Some(value) if value.is_empty() => {
                let hint = format!("Give it a value, or write `{name}=none` to remove the one that it has");
                return Err(Error::usage(format!("`{name}` is empty"), hint));
            }
            Some(value) if value.eq_ignore_ascii_case("none") => value.clear(),
            _ => {}
        }
    }
    Ok(())
}

/// Otherwise every scheduled run would end `invalid`, where nobody is looking.
fn check_janitor_request(text: &str) -> Result<()> {
    let failure = |hint: &str| Error::usage("`JanitorRequest` is not a valid request", hint);
    let request = serde_json::from_str(text).map_err(|error| failure("Write it as JSON").detail(error))?;
    Input::from_value(&request, Workflow::Janitor).map(drop).map_err(|problems| {
        let hint = problems.first().map_or("", |problem| problem.hint.as_str());
        problems.iter().map(|problem| &problem.message).fold(failure(hint), Error::detail)
    })
}

/// What was asked for, over what the stack has.
fn merged(mut earlier: Parameters, wished: Parameters) -> Parameters {
    let known = parameter_names();
    earlier.retain(|name, _| known.contains(name));
    // Somebody who chose some workflows does not get a later version's new ones unasked.
    let has_all = !Workflow::ALL.iter().any(|workflow| is_disabled(&earlier, *workflow));
    Workflow::ALL
        .iter()
        .map(|workflow| (switch_of(*workflow), has_all.to_string()))
        .chain(earlier)
        .chain(wished)
        .collect()
}

pub fn is_disabled(parameters: &Parameters, workflow: Workflow) -> bool {
    parameters.get(&switch_of(workflow)).is_some_and(|value| value == "false")
}

async fn our_stack(session: &Session, stacks: &Stacks<'_>) -> Result<Option<Stack>> {
    let name = &session.place.prefix;
    match stacks.current().await? {
        Some(stack) if !stack.is_ours() => {
            Err(Error::refused(format!("Stack `{name}` exists, and is not stepback's"), "Choose another `--prefix`"))
        }
        Some(stack) if stack.is_busy() => {
            Err(Error::refused(format!("Stack `{name}` is `{}`", stack.status), "Try again when that has ended"))
        }
        stack => Ok(stack),
    }
}

async fn refuse_if_open(session: &Session, action: &str, is_in_the_way: impl Fn(&Head) -> bool) -> Result<()> {
    let mut open =
        stepback_aws::unless_code(session.ledger.open_heads().await, stepback_ledger::NO_TABLE)?.unwrap_or_default();
    open.retain(is_in_the_way);
    let hint =
        format!("Let running changes end, or run `{}`; resume, undo or abandon stuck ones", session.command("recover"));
    let refusal = Error::refused(format!("stepback cannot be {action} while these changes are open"), hint);
    if open.is_empty() {
        Ok(())
    } else {
        Err(open
            .iter()
            .map(|head| format!("`{}` ({}) is {}", head.id, head.workflow, head.status()))
            .fold(refusal, Error::detail))
    }
}

fn refuse_downgrade(installed: Option<semver::Version>) -> Result<()> {
    match installed.zip(VERSION.parse::<semver::Version>().ok()) {
        Some((installed, own)) if installed > own => Err(Error::refused(
            format!("Version {installed} is installed, and this is the older {own}"),
            format!("Use stepback {installed} or later"),
        )),
        _ => Ok(()),
    }
}

pub async fn install(session: &Session, wishes: Wishes) -> Result<Status> {
    let stacks = Stacks::of(session);
    let (wreck, standing): (Vec<Stack>, Vec<Stack>) =
        our_stack(session, &stacks).await?.into_iter().partition(Stack::is_wreck);
    let standing = standing.into_iter().next();
    refuse_downgrade(standing.as_ref().and_then(Stack::version))?;

    let mut parameters =
        merged(standing.as_ref().map(|stack| stack.parameters.clone()).unwrap_or_default(), wishes.parameters);
    let usual_architecture = if wishes.folder.has("arm64") { "arm64" } else { "x86_64" };
    let artifacts = wishes.folder.load(parameters.entry("Architecture".into()).or_insert(usual_architecture.into()))?;
    let bucket = parameters.entry("ArtifactBucket".into()).or_insert(bucket::usual_name(&session.place)).clone();
    parameters
        .extend([("Prefix".into(), session.place.prefix.clone()), ("ArtifactPrefix".into(), artifacts.prefix.clone())]);

    // A running execution keeps its definition, and would call the new functions with it.
    let check_idle = async || {
        let is_in_the_way =
            |head: &Head| standing.is_some() && (head.is_active() || is_disabled(&parameters, head.workflow));
        refuse_if_open(session, "upgraded", is_in_the_way).await
    };
    check_idle().await?;
    if session.options.asks() {
        terminal::note(terminal::table(
            "  ",
            &parameters.iter().map(|(name, value)| vec![name.clone(), value.clone()]).collect::<Vec<_>>(),
        ));
    }
    session.confirm(&format!(
        "Install stepback {VERSION} as stack `{}`, with IAM roles, a table and a bucket",
        session.place.prefix
    ))?;

    ledger::ensure(session).await?;
    let template_url = bucket::upload(session, &bucket, artifacts).await?;
    for wreck in &wreck {
        terminal::note([format!("Deleting the stack that an earlier try left `{}`", wreck.status)]);
        stacks.delete(wreck).await?;
    }
    let deploy = async {
        check_idle().await?;
        Ok(match &standing {
            None => ("done", stacks.create(&template_url, &parameters).await?),
            Some(stack) => stacks
                .update(stack, &template_url, &parameters)
                .await?
                .map_or(("unchanged", stack.clone()), |stack| ("done", stack)),
        })
    };
    let (outcome, stack) = while_upgrading(session, deploy).await?;
    let outputs = terminal::table(
        "  ",
        &stack.outputs.iter().map(|(name, value)| vec![name.clone(), value.clone()]).collect::<Vec<_>>(),
    );
    Ok(conclude(
        session,
        outcome,
        &format!("stepback {VERSION} is installed"),
        json!({ "version": VERSION, "outputs": stack.outputs }),
        outputs,
    ))
}

pub async fn uninstall(session: &Session) -> Result<Status> {
    let stacks = Stacks::of(session);
    let Some(stack) = our_stack(session, &stacks).await? else {
        return Ok(conclude(session, "unchanged", "stepback is not installed", json!({}), Vec::new()));
    };
    refuse_if_open(session, "uninstalled", |_| true).await?;
    session.confirm(&format!(
        "Delete stack `{}`, with its state machines, functions, roles and logs",
        session.place.prefix
    ))?;
    let delete = async {
        refuse_if_open(session, "uninstalled", |_| true).await?;
        stacks.delete(&stack).await
    };
    while_upgrading(session, delete).await?;
    let (table, bucket) = (session.ledger.table(), stack.parameters.get("ArtifactBucket").cloned().unwrap_or_default());
    let kept =
        vec![format!("  The ledger `{table}` and the bucket `{bucket}` stay, and so does all that changes have made.")];
    Ok(conclude(
        session,
        "done",
        "stepback is uninstalled",
        json!({ "kept": { "table": table, "bucket": bucket } }),
        kept,
    ))
}

fn conclude(session: &Session, outcome: &str, headline: &str, mut document: Value, lines: Vec<String>) -> Status {
    if session.options.json {
        let place = &session.place;
        for (field, value) in [
            ("outcome", outcome),
            ("engine", "stepfunctions"),
            ("account", &place.account),
            ("region", &place.region),
            ("stack", &place.prefix),
        ] {
            document[field] = json!(value);
        }
        terminal::print_json(&document);
    } else {
        terminal::print([format!("{outcome}: {headline}: {}", session.whereabouts())].into_iter().chain(lines));
    }
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parameters(pairs: &[(&str, &str)]) -> Parameters {
        pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
    }

    #[test]
    fn an_upgrade_keeps_what_is_not_mentioned_and_drops_what_the_template_has_lost() {
        let merged = merged(
            parameters(&[("LogRetentionDays", "7"), ("MemorySize", "512"), ("Gone", "x")]),
            parameters(&[("MemorySize", "1024")]),
        );
        assert_eq!(
            (&*merged["LogRetentionDays"], &*merged["MemorySize"], &*merged["EnableEipAttach"]),
            ("7", "1024", "true")
        );
        assert!(!merged.contains_key("Gone"));
    }

    #[test]
    fn a_new_workflow_stays_off_where_any_was_off() {
        let merged =
            merged(parameters(&[("EnableEipAttach", "true"), ("EnableEipRelease", "false")]), Parameters::new());
        assert_eq!((&*merged["EnableEipAttach"], &*merged["EnableEgressEnable"]), ("true", "false"));
    }

    #[test]
    fn only_a_newer_installation_is_refused() {
        let verdicts = ["0.0.9", VERSION, "999.0.0"].map(|version| refuse_downgrade(version.parse().ok()).is_ok());
        assert_eq!(verdicts, [true, true, false]);
    }
}

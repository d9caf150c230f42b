//! The commands, and what each needs before it can start.

mod amend;
mod decide;
pub mod demo;
mod describe;
mod doctor;
mod execute;
mod install;
mod look;
mod recover;
mod rehearse;
mod run;
mod sandbox;
mod serve;

use clap::CommandFactory;
use jiff::Timestamp;
use stepback_client::{Error, Result};
use stepback_local::{Pace, block_on};
use stepback_model::report::{Engine, Outcome, Report};

use crate::args::{Cli, Command, Global, Naming, SandboxCommand, Weather};
use crate::session::Session;
use crate::status::Status;
use crate::{render, terminal, timeline};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Write,
}

pub fn dispatch(Cli { command, global: options }: Cli) -> Result<Status> {
    let options = &options;
    check_flags(&command, options)?;
    match command {
        Command::Plan { file } => run::file(options, &file, Naming::default(), run::Mode::Plan),
        Command::Run { file, naming, detach } => {
            run::file(options, &file, naming, if detach { run::Mode::Detach } else { run::Mode::Wait })
        }
        Command::Rehearse(wishes) => rehearse::file(options, &wishes),
        Command::List { outcome } => {
            in_session(options, Access::Read, async |session| look::list(session, outcome.as_deref()).await)
        }
        Command::Show { subject, html, terraform } => in_session(options, Access::Read, async |session| match html {
            Some(file) => look::show_page(session, &subject.change, &file).await,
            None if terraform => look::show_imports(session, &subject.change).await,
            None => look::show(session, &subject.change).await,
        }),
        Command::Why { resource } => {
            in_session(options, Access::Read, async |session| look::why(session, &resource).await)
        }
        Command::Watch(subject) => {
            in_session(options, Access::Read, async |session| look::watch(session, &subject.change).await)
        }
        Command::Stop(subject) => {
            in_session(options, Access::Write, async |session| amend::stop(session, subject.change).await)
        }
        Command::Undo { subject, naming, accept } => in_session(options, Access::Write, async |session| {
            amend::undo(session, subject.change, naming, accept.into_iter().collect()).await
        }),
        Command::Resume(subject) => {
            in_session(options, Access::Write, async |session| amend::resume(session, subject.change).await)
        }
        Command::Abandon(subject) => {
            in_session(options, Access::Write, async |session| amend::abandon(session, subject.change).await)
        }
        Command::Approve(subject) => in_session(options, Access::Write, async |session| {
            decide::decide(session, subject.change, decide::Answer::Approve).await
        }),
        Command::Reject { subject, reason } => in_session(options, Access::Write, async |session| {
            decide::decide(session, subject.change, decide::Answer::Reject { reason }).await
        }),
        Command::Recover => in_session(options, Access::Write, recover::recover),
        Command::Demo { name } => on_runtime(Pace::Simulated, demo::play(options, name.as_deref())),
        Command::Sandbox(SandboxCommand::Show) => on_runtime(Pace::Simulated, async { sandbox::show(options) }),
        Command::Sandbox(SandboxCommand::Reset) => sandbox::reset(options),
        Command::Sandbox(SandboxCommand::Serve { port, speed }) => {
            on_runtime(Pace::Simulated, serve::serve(options, port, speed))
        }
        Command::Install(wishes) => {
            let checked = install::Wishes::check(wishes)?;
            in_session(options, Access::Write, async |session| install::install(session, checked).await)
        }
        Command::Doctor => in_session(options, Access::Read, doctor::examine),
        Command::Uninstall => in_session(options, Access::Write, install::uninstall),
        Command::Graph { workflow } => describe::graph(workflow),
        Command::Schema { workflow } => describe::schema(workflow),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "stepback", &mut script);
            terminal::print(String::from_utf8_lossy(&script).replace('\t', " ").lines());
            Ok(0)
        }
    }
}

/// A flag that is ignored would leave somebody believing in a fault, or a sandbox, that is not there.
fn check_flags(command: &Command, options: &Global) -> Result<()> {
    let is_simulated =
        options.engine == Engine::Sandbox || matches!(command, Command::Sandbox(_) | Command::Rehearse(_));
    let needs_step_functions =
        matches!(command, Command::Install(_) | Command::Uninstall | Command::Run { detach: true, .. });
    let has_own_format = matches!(
        command,
        Command::Graph { .. } | Command::Show { html: Some(_), .. } | Command::Show { terraform: true, .. }
    );
    if options.weather != Weather::default() && (!is_simulated || matches!(command, Command::Demo { .. })) {
        Err(Error::usage(
            "`--fault`, `--lag` and `--seed` are for changes in the sandbox",
            "Use them with `--engine sandbox`, or leave them out",
        ))
    } else if needs_step_functions && options.engine != Engine::StepFunctions {
        let message = format!(
            "`install`, `uninstall` and `--detach` are for Step Functions, and the engine is `{}`",
            options.engine
        );
        Err(Error::usage(message, "Add `--engine stepfunctions`"))
    } else if has_own_format && options.json {
        Err(Error::usage("`graph`, `--html` and `--terraform` do not print JSON", "Leave `--json` out"))
    } else {
        Ok(())
    }
}

fn on_runtime<T>(pace: Pace, work: impl Future<Output = Result<T>>) -> Result<T> {
    block_on(pace, Box::pin(work))
        .map_err(|error| Error::new(format!("Could not start: {error}"), "Check the limits on open files"))?
}

fn in_session(options: &Global, access: Access, work: impl AsyncFnOnce(&Session) -> Result<Status>) -> Result<Status> {
    let work = async |session: &Session| {
        let status = work(session).await;
        if access == Access::Write {
            timeline::save(session).await;
        }
        status
    };
    if options.engine == Engine::Sandbox {
        return on_runtime(Pace::Simulated, sandbox::in_saved(options, access, work));
    }
    if access == Access::Write && options.asks() {
        terminal::check_can_ask()?;
    }
    on_runtime(Pace::Real, async { work(&Session::real(options).await?).await })
}

fn reject(options: &Global, problems: Vec<stepback_model::error::Error>) -> Status {
    conclude(options, &Report::new(Outcome::Invalid, options.engine, Timestamp::now()).because("Open", problems))
}

/// Prints a result, and gives the exit status that goes with it.
fn conclude(options: &Global, report: &Report) -> Status {
    match report.outcome {
        _ if options.json => terminal::print_json(report),
        Outcome::Invalid => terminal::note(render::report::lines(report)),
        _ => terminal::print(render::report::lines(report)),
    }
    report.outcome.exit_status()
}

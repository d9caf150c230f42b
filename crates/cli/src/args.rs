//! The command line.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser, ValueParser};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use stepback_client::{Distribution, Settings};
use stepback_model::ids::{ChangeId, WorkflowName};
use stepback_model::place::DEFAULT_PREFIX;
use stepback_model::report::Engine;
use stepback_model::request::{parse_digest, parse_loss, parse_reason};
use stepback_model::time::Timestamp;
use stepback_rehearsal::Trial;
use stepback_sandbox::Fault;
use strum::VariantNames;

use crate::filter::FilterFlags;
use crate::options::{Format, Options, SandboxOptions, not_blank};

/// Makes a risky AWS change finish, or puts the account back as it was.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

/// Describes the whole command line, for a program with these workflows and simulated services.
pub fn definition(distribution: &Distribution) -> clap::Command {
    let (workflows, services) = (distribution.workflows(), distribution.services());
    let names = PossibleValuesParser::new(workflows.iter().map(|entry| entry.name()));
    let workflow = ValueParser::new(names.map(|name| WorkflowName::from(name.as_str())));
    let (for_faults, for_trials) = (services.clone(), services.clone());
    let trial = ValueParser::new(move |text: &str| Trial::parse(text, &for_trials));
    let parsers = [
        ("new", "workflow", &workflow),
        ("graph", "workflow", &workflow),
        ("schema", "workflow", &workflow),
        ("install", "workflows", &workflow),
        ("rehearse", "only", &trial),
    ];

    let mut command =
        Cli::command().mut_arg("faults", |arg| arg.value_parser(move |text: &str| Fault::parse(text, &for_faults)));
    for (subcommand, id, parser) in parsers {
        command = command.mut_subcommand(subcommand, |own| own.mut_arg(id, |arg| arg.value_parser(parser.clone())));
    }
    let program = workflows.program;
    command.name(program).after_help(format!(
        "Exit status: 0 done, unchanged or planned; 1 no result, as when AWS cannot be reached;\n\
         2 invalid request or usage; 3 refused; 4 rolled back; 5 stuck; 6 a rehearsal broke a promise.\n\n\
         `{program} demo` shows what it does, without an account."
    ))
}

/// Reads this process's arguments.
pub fn parse(distribution: Distribution) -> Result<(Command, Options), clap::Error> {
    let Cli { command, global } = Cli::from_arg_matches(&definition(&distribution).try_get_matches()?)?;
    let Global { engine, json, format, yes, reason, profile, region, prefix, sandbox } = global;
    let settings = Settings { distribution, engine, profile, region, prefix };
    let json = json || format == Format::Json;
    Ok((command, Options { settings, json, format, yes, reason, sandbox }))
}

fn engine() -> impl TypedValueParser<Value = Engine> {
    PossibleValuesParser::new(Engine::VARIANTS).try_map(|name| name.to_lowercase().parse::<Engine>())
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
struct Global {
    /// Where changes run: on Step Functions, in this process, or on a simulated account
    #[arg(long, global = true, env = "STEPBACK_ENGINE", default_value = "stepfunctions", ignore_case = true, value_parser = engine())]
    engine: Engine,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// How to print the result
    #[arg(long, global = true, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// Why you do this, for a command that writes. It is kept in the ledger
    #[arg(long, global = true, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,
    /// Do not ask before writing
    #[arg(long, short, global = true)]
    yes: bool,
    /// The AWS profile
    #[arg(long, global = true, value_parser = not_blank)]
    profile: Option<String>,
    /// The AWS region
    #[arg(long, global = true, value_parser = not_blank)]
    region: Option<String>,
    /// The installation's name prefix
    #[arg(long, global = true, env = "STEPBACK_PREFIX", default_value = DEFAULT_PREFIX, value_parser = stepback_infra::parse_prefix)]
    prefix: String,
    #[command(flatten)]
    sandbox: SandboxOptions,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print a commented request to start from
    New { workflow: WorkflowName },
    /// Show what a request would do, and write nothing
    Plan {
        /// A request in JSON or YAML, or `-` for standard input
        file: PathBuf,
        #[command(flatten)]
        vars: Vars,
        /// Save the plan, for `run --plan`
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Make a change, or put the account back as it was
    Run {
        /// A request in JSON or YAML, or `-` for standard input. With `--plan`, it must be the one that was planned
        #[arg(required_unless_present = "plan")]
        file: Option<PathBuf>,
        /// Run exactly the plan that `plan --out` saved, or show how today's differs
        #[arg(long, value_name = "FILE", conflicts_with = "expect_plan")]
        plan: Option<PathBuf>,
        #[command(flatten)]
        vars: Vars,
        #[command(flatten)]
        naming: Naming,
        /// Start it on Step Functions, and do not wait for it
        #[arg(long)]
        detach: bool,
    },
    /// Try a request under every fault, on a simulated copy of the account
    Rehearse(Rehearse),
    /// List changes, oldest first
    List(FilterFlags),
    /// Show a change's result, or where it stands
    Show {
        #[command(flatten)]
        subject: Subject,
        /// Write a page with the result and a timeline, to FILE or to standard output
        #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
        html: Option<PathBuf>,
        /// Print what Terraform must import, change or ignore to keep the change
        #[arg(long, conflicts_with = "html")]
        terraform: bool,
    },
    /// Tell whether what a change set is still in place. Exits 3 if it is not
    Check(Subject),
    /// Tell which changes made, altered or deleted a resource, when it expires, and what others did to it
    Why {
        /// An EC2 id, an Elastic IP, a name or ARN in Batch or of a stack, a DNS name, a `Name` tag or a `stepback:name`
        resource: stepback_client::why::Query,
    },
    /// Follow a change until it ends
    Watch(Subject),
    /// Roll a running change back
    Stop(Subject),
    /// Undo a change that is done or stuck
    Undo {
        #[command(flatten)]
        subject: Subject,
        #[command(flatten)]
        naming: Naming,
        /// Allow a loss, by the name that the refusal gave it
        #[arg(long, value_name = "NAME", value_parser = parse_loss)]
        accept: Vec<String>,
    },
    /// Keep a change that has `revert_after`, so that it does not revert
    Keep(Subject),
    /// Continue a stuck change in the direction that it was going
    Resume(Subject),
    /// Close a stuck change and free its locks, leaving the account as it is
    Abandon(Subject),
    /// Let a change that awaits approval go ahead, and follow it until it ends
    Approve(Subject),
    /// Refuse a change that awaits approval
    Reject(Subject),
    /// End the changes whose execution was stopped or died, resume those that an outage left stuck, and run due reverts
    Recover,
    /// Play short stories on a simulated account
    Demo {
        /// One story, instead of all
        #[arg(value_parser = PossibleValuesParser::new(crate::demo::names()))]
        name: Option<String>,
    },
    /// Look at, reset or serve the simulated account
    #[command(subcommand)]
    Sandbox(SandboxCommand),
    /// Install or upgrade the state machines and functions in this account and region
    Install(Install),
    /// Check credentials, the installation, open changes and quota headroom
    Doctor,
    /// Remove the state machines and functions. The ledger and the artifact bucket stay
    Uninstall,
    /// Print a workflow's steps and their undos as a Mermaid flowchart
    Graph { workflow: WorkflowName },
    /// Print the JSON Schema of requests, for an editor
    Schema {
        /// One workflow's, instead of any
        workflow: Option<WorkflowName>,
    },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Rehearse {
    /// A request in JSON or YAML, or `-` for standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub vars: Vars,
    /// How many random mixes of faults to add
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(..=100_000))]
    pub seeds: u32,
    /// Write a page with the grid of faults by step, to FILE or to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    pub html: Option<PathBuf>,
    /// Replay one trial, as a rehearsal names it, and show its progress and result
    #[arg(long, value_name = "TRIAL", conflicts_with_all = ["seeds", "html"])]
    pub only: Option<Trial>,
    /// When the simulated clock starts, as in `2031-01-31T12:00:00Z` [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_start)]
    pub at: Option<Timestamp>,
}

#[derive(Args, Default)]
pub struct Vars {
    /// A value for one of the request's `vars`. Repeat it for each
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_var)]
    pub given: Vec<(String, String)>,
}

fn parse_var(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as in `--var env=production`")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn reason(text: &str) -> Result<String, String> {
    parse_reason(text).map(Option::unwrap_or_default)
}

fn parse_start(text: &str) -> Result<Timestamp, &'static str> {
    const YEARS_2000_TO_2999: std::ops::Range<i64> = 946_684_800..32_503_680_000;
    let time = text.parse().ok().filter(|time: &Timestamp| YEARS_2000_TO_2999.contains(&time.as_second()));
    time.ok_or("write a time in this millennium, as in `2031-01-31T12:00:00Z`")
}

#[derive(Args)]
pub struct Subject {
    /// A change's id, as `list` shows it
    #[arg(value_name = "ID", value_parser = str::parse::<ChangeId>)]
    pub change: ChangeId,
}

#[derive(Args, Default)]
pub struct Naming {
    /// Name the new change. Sent again, the same id gives the first result
    #[arg(long, value_parser = str::parse::<ChangeId>)]
    pub id: Option<ChangeId>,
    /// Refuse unless the plan has this digest
    #[arg(long, value_name = "DIGEST", value_parser = parse_digest)]
    pub expect_plan: Option<String>,
}

#[derive(Subcommand)]
pub enum SandboxCommand {
    /// Show the simulated account
    Show,
    /// Go back to the sample account, with an empty ledger
    Reset,
    /// Answer the Step Functions API and the simulated services on 127.0.0.1
    Serve {
        /// With 0, any free one
        #[arg(long, default_value_t = 4599)]
        port: u16,
        /// How much faster than real time executions run
        #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..=10_000))]
        speed: u32,
    },
}

/// On an upgrade, whatever is left out stays as it is.
#[derive(Args)]
pub struct Install {
    /// What `scripts/build-functions` made [default: `artifacts` beside this program, or `target/artifacts`]
    #[arg(long, value_name = "FOLDER")]
    pub artifacts: Option<PathBuf>,
    /// The functions' processor [default: arm64, if the artifacts have it]
    #[arg(long, value_parser = ["arm64", "x86_64"])]
    pub architecture: Option<String>,
    /// An existing bucket for the artifacts [default: creates PREFIX-artifacts-ACCOUNT-REGION]
    #[arg(long)]
    pub bucket: Option<String>,
    /// Only these workflows, and only the roles that they need [default: all]
    #[arg(long, value_delimiter = ',')]
    pub workflows: Vec<WorkflowName>,
    /// Any other parameter of the template, as in `NotificationEmail=ops@example.com`
    #[arg(long = "parameter", value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub parameters: Vec<(String, String)>,
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))
        .ok_or("write `Name=value`")
}

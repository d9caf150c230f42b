//! The `stepback` command.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

mod args;
mod commands;
mod copy;
mod graph;
mod html;
mod janitor;
mod rehearsed;
mod render;
mod session;
mod shop;
mod status;
mod store;
mod terminal;
mod terraform;
mod timeline;
mod why;

use std::process::ExitCode;

use clap::Parser;

/// A simulated run spends a third of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let status = match args::Cli::try_parse() {
        Ok(cli) => commands::dispatch(cli).unwrap_or_else(report),
        // This is also how `--help` and `--version` answer.
        Err(answer) => {
            terminal::check_output(answer.print());
            u8::try_from(answer.exit_code()).unwrap_or(1)
        }
    };
    // A status that tells of a refusal or a stuck change says more than the lost output would.
    let lost = terminal::lost_output().map(report);
    ExitCode::from(lost.filter(|_| status == 0).unwrap_or(status))
}

fn report(error: stepback_client::Error) -> status::Status {
    terminal::send_notes_to_output(false);
    terminal::note(render::error(&error));
    status::of_error(&error)
}

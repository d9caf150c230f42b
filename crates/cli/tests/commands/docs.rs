//! Runs what the README and the docs show. `every_example_ends_done_on_the_sample_account` runs `examples/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{ATTACH, Laptop};

const README: &str = "../../README.md";
const DOCS: &str = "../../docs";

struct Page {
    path: PathBuf,
    /// All that is outside the fenced blocks.
    prose: String,
    blocks: Vec<Block>,
}

struct Block {
    language: String,
    text: String,
}

impl Page {
    fn read(path: impl AsRef<Path>) -> Self {
        let mut page = Self { path: path.as_ref().to_owned(), prose: String::new(), blocks: Vec::new() };
        let mut open: Option<Block> = None;
        for line in fs::read_to_string(path).expect("a page").lines() {
            match (line.trim_start().strip_prefix("```"), &mut open) {
                (Some(language), None) => open = Some(Block { language: language.to_owned(), text: String::new() }),
                (Some(_), Some(_)) => page.blocks.extend(open.take()),
                (None, Some(block)) => block.text += &format!("{line}\n"),
                (None, None) => page.prose += &format!("{line}\n"),
            }
        }
        page
    }

    fn blocks_in(&self, languages: &[&str]) -> Vec<&str> {
        let blocks = self.blocks.iter().filter(|block| languages.contains(&block.language.as_str()));
        blocks.map(|block| block.text.as_str()).collect()
    }

    fn code_spans(&self) -> impl Iterator<Item = &str> {
        self.prose.split('`').skip(1).step_by(2)
    }

    fn links(&self) -> impl Iterator<Item = &str> {
        self.prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0))
    }

    /// As GitHub derives them from the headings.
    fn anchors(&self) -> Vec<String> {
        let anchor = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
        };
        self.prose.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
    }
}

fn docs() -> Vec<PathBuf> {
    let paths = fs::read_dir(DOCS).expect("the docs").flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

fn pages() -> Vec<Page> {
    docs().into_iter().chain([README.into()]).map(Page::read).collect()
}

/// What a shell would pass to the program, up to a comment, a redirection or an operator.
fn words(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    for character in line.chars() {
        match (quote, character) {
            (None, '#' | '>' | '|' | '&') if word.is_empty() => break,
            (None, ' ' | '\n') => words.push(std::mem::take(&mut word)),
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// Absent for a line that does not call `stepback`.
fn command_in(laptop: &Laptop, line: &str) -> Option<Command> {
    let words = words(line.trim_start().strip_prefix("stepback ")?);
    let (first, rest) = words.split_first()?;
    let mut command = laptop.command(first);
    command.args(rest).stdin(Stdio::null());
    Some(command)
}

/// The exit status and standard error.
fn finish(command: &mut Command) -> (i32, String) {
    let output = command.output().expect("stepback ends");
    (output.status.code().expect("an exit status"), String::from_utf8_lossy(&output.stderr).into_owned())
}

/// A block that shows only some fields gets the rest of a request.
fn request_in(block: &str) -> Option<String> {
    match block {
        _ if block.contains("workflow: ") || block.contains(r#""workflow":"#) => Some(block.to_owned()),
        _ if block.starts_with("include:") => Some(format!("workflow: janitor\n{block}")),
        _ if block.starts_with("rollback_alarms:") => Some(format!("{ATTACH}{block}")),
        // A part of a template, and an event pattern.
        _ if block.contains("Type: Custom::") || block.contains(r#""detail-type":"#) => None,
        _ => panic!("say in `request_in` whether this is a request:\n{block}"),
    }
}

#[test]
fn every_request_runs_unless_it_names_what_the_sample_account_lacks() {
    let (mut ran, mut refused) = (0, 0);
    for page in pages() {
        for request in page.blocks_in(&["yaml", "json"]).into_iter().filter_map(request_in) {
            let result = Laptop::new().json("run -", &request);
            let context = format!("{}:\n{request}{result:#}", page.path.display());
            if result["outcome"] == "refused" {
                let reasons = result["reasons"].as_array().expect("reasons");
                assert!(reasons.iter().all(|reason| reason["kind"] == "NotFound"), "{context}");
                refused += 1;
            } else {
                assert!(result["outcome"] == "done" || result["outcome"] == "unchanged", "{context}");
                ran += 1;
            }
        }
    }
    assert!(ran >= 5 && ran + refused >= 7, "{ran} ran, and {refused} were refused");
}

#[test]
fn the_commands_of_the_readme_run_one_after_another() {
    let (laptop, readme) = (Laptop::new(), Page::read(README));
    let (mut exported, mut statuses) = (Vec::new(), Vec::new());
    for line in readme.blocks_in(&["sh"]).into_iter().flat_map(str::lines) {
        exported.extend(line.strip_prefix("export ").and_then(|setting| setting.split_once('=')));
        let Some(mut command) = command_in(&laptop, line) else { continue };
        let (status, stderr) = finish(command.env_remove("STEPBACK_ENGINE").envs(exported.iter().copied()));
        assert_eq!(status, if line.ends_with("# rolls back") { 4 } else { 0 }, "{line}\n{stderr}");
        statuses.push(status);
    }
    assert!(statuses.len() >= 4 && statuses.contains(&4), "{statuses:?}");
}

/// The parser ends each of its errors by pointing to `--help`.
#[test]
fn the_parser_accepts_every_command_in_a_block() {
    let (laptop, mut count) = (Laptop::new(), 0);
    for page in pages() {
        let script = page.blocks_in(&["sh"]).concat().replace("\\\n", " ");
        for line in script.lines().flat_map(|line| line.split("# or: ")) {
            let Some(mut command) = command_in(&laptop, line) else { continue };
            // A server would never end. The others end early, since this folder has no request.
            command.args(line.contains("sandbox serve").then_some("--help")).current_dir(laptop.0.path());
            let (_, stderr) = finish(&mut command);
            assert!(!stderr.contains("--help"), "{}: {line}\n{stderr}", page.path.display());
            count += 1;
        }
    }
    assert!(count >= 25, "{count} commands");
}

/// A sentence may leave arguments out. `--help` excuses that, and no fault in what comes before it.
#[test]
fn the_parser_knows_every_command_in_a_sentence() {
    let (laptop, mut count) = (Laptop::new(), 0);
    for page in pages() {
        for span in page.code_spans() {
            let Some(mut command) = command_in(&laptop, &span.replace("WORKFLOW", "eip-attach")) else { continue };
            let (status, stderr) = finish(command.arg("--help"));
            assert_eq!(status, 0, "{}: {span}\n{stderr}", page.path.display());
            count += 1;
        }
    }
    assert!(count >= 25, "{count} commands");
}

#[test]
fn every_relative_link_leads_to_its_file_and_heading() {
    let (mut links, mut anchors) = (0, 0);
    for page in pages() {
        for link in page.links().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let resolves =
                target.exists() && (anchor.is_empty() || Page::read(target).anchors().iter().any(|own| own == anchor));
            assert!(resolves, "{}: {link}", page.path.display());
            (links, anchors) = (links + 1, anchors + usize::from(!anchor.is_empty()));
        }
    }
    assert!(links >= 60 && anchors >= 20, "{links} links, {anchors} with an anchor");
}

#[test]
fn every_command_and_flag_is_in_the_docs() {
    let text: String = docs().iter().map(|path| fs::read_to_string(path).expect("a page")).collect();
    let has = |name: &str| {
        text.split(name).skip(1).any(|rest| !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '-'))
    };
    let (laptop, mut pending) = (Laptop::new(), vec![String::new()]);
    let (mut commands, mut flags) = (0, std::collections::BTreeSet::new());
    while let Some(parent) = pending.pop() {
        let help = laptop.run(&format!("{parent}--help"), "").stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        // A description that wraps is indented further.
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        for name in names.filter(|name| !matches!(*name, "" | "help")) {
            let command = format!("{parent}{name}");
            assert!(has(&format!("`{command}")) || has(&format!("stepback {command}")), "`{command}` is in no page");
            pending.push(command + " ");
            commands += 1;
        }
        let options = help.lines().filter(|line| line.trim_start().starts_with('-'));
        flags.extend(options.filter_map(|line| line.split(' ').find(|word| word.starts_with("--"))).map(str::to_owned));
    }
    assert!(commands >= 25 && flags.len() >= 25, "{commands} commands, and {flags:?}");
    flags.retain(|flag| !has(flag));
    assert!(flags.is_empty(), "{flags:?} are in no page");
}

#[test]
fn every_source_path_exists() {
    let folders = ["crates/", "functions/", "infra/", "scripts/", "statemachines/", "tests/"];
    for page in pages() {
        let paths = page.code_spans().filter_map(|span| span.split(' ').next());
        for path in
            paths.filter(|path| folders.iter().any(|folder| path.starts_with(folder)) && !path.contains(['*', '<']))
        {
            assert!(Path::new("../..").join(path).exists(), "{} names `{path}`", page.path.display());
        }
    }
}

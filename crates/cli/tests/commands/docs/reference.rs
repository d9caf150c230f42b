//! The reference is made from the declarations: the requests' fields, the command line, and the parameters.

use std::fs;
use std::path::Path;

use clap::{Arg, Command};
use serde_json::Value;
use stepback_model::request::{Common, Declaration, Declared, FieldDeclaration};

use super::page::DOCS;

const RENEW: &str = "INSTA_UPDATE=always cargo test --workspace docs::reference";
/// A longer list, such as that of the workflows, is left to `--help`.
const MOST_VALUES: usize = 12;

/// What stands above the marker is written by hand.
fn assert_fresh(name: &str, sections: &[String]) {
    let marker = format!("<!-- The rest of this page is generated: {RENEW} -->\n");
    let path = Path::new(DOCS).join(name);
    let page = fs::read_to_string(&path).expect("a page");
    let (introduction, _) = page.split_once(&marker).expect("the marker");
    let fresh = format!("{introduction}{marker}{}", sections.concat());
    if page != fresh {
        let may_update = std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always");
        assert!(may_update, "docs/{name} is stale: run `{RENEW}`");
        fs::write(path, fresh).expect("a page that can be written");
    }
}

/// A name, its default, and its meaning.
type Row = [String; 3];

/// The introduction may be empty.
fn section(heading: &str, introduction: &str, first_column: &str, rows: &[Row]) -> String {
    let introduction = if introduction.is_empty() { String::new() } else { format!("{introduction}\n\n") };
    let line = |row: &Row| format!("| {} |\n", row.each_ref().map(|cell| cell.replace('|', r"\|")).join(" | "));
    let lines: Vec<String> = rows.iter().map(line).collect();
    format!("\n## {heading}\n\n{introduction}| {first_column} | Default | Meaning |\n|---|---|---|\n{}", lines.concat())
}

fn code(text: impl std::fmt::Display) -> String {
    format!("`{text}`")
}

fn value(value: &Value) -> String {
    match value {
        Value::String(text) if text.is_empty() => String::new(),
        Value::String(text) => code(text),
        other => code(other),
    }
}

/// The names and meanings of an object's fields.
type Object = Vec<(&'static str, String)>;

/// Lists the fields of an object only once, since several fields take checks.
#[derive(Default)]
struct Fields {
    /// Each object so far, with a link to where it is listed.
    listed: Vec<(Object, String)>,
}

impl Fields {
    fn section(&mut self, heading: &str, declaration: &Declaration) -> String {
        let anchor = heading.replace('`', "").replace(' ', "-").to_lowercase();
        let rows = self.rows(&anchor, "", &declaration.fields);
        section(heading, &declaration.doc, "Field", &rows)
    }

    fn rows(&mut self, anchor: &str, prefix: &str, fields: &[FieldDeclaration]) -> Vec<Row> {
        let mut rows = Vec::new();
        for field in fields {
            let path = format!("{prefix}{}", field.name);
            let inner: Object = field.inner.iter().map(|inner| (inner.name, inner.doc.clone())).collect();
            if let Some((_, link)) = self.listed.iter().find(|(earlier, _)| *earlier == inner) {
                rows.push(field_row(&path, field, &format!(" It has the fields of {link}.")));
                continue;
            }
            if !inner.is_empty() {
                self.listed.push((inner, format!("[`{path}`](#{anchor})")));
            }
            rows.push(field_row(&path, field, ""));
            rows.extend(self.rows(anchor, &format!("{path}."), &field.inner));
        }
        rows
    }
}

fn field_row(path: &str, field: &FieldDeclaration, more: &str) -> Row {
    let required = if field.is_required { "Required" } else { "" };
    let tags = if field.by_tags.is_some() { " [Takes tags](requests.md#names)." } else { "" };
    let guard = if field.is_guard { " [Guard](requests.md#guards)." } else { "" };
    let default = field.default.as_ref().map_or(required.to_owned(), value);
    [code(path), default, format!("{}{more}{tags}{guard}", field.doc)]
}

#[test]
fn the_fields_are_current() {
    let mut fields = Fields::default();
    let mut sections = vec![fields.section("Any request", Common::declaration())];
    for entry in stepback_statemachines::workflows().iter() {
        sections.push(fields.section(&code(entry.name()), entry.form.own()));
    }
    assert_fresh("fields.md", &sections);
}

fn argument_name(argument: &Arg) -> String {
    let names = argument.get_value_names().filter(|_| argument.get_action().takes_values()).unwrap_or_default();
    let flag = argument.get_long().map(|long| format!("--{long}"));
    let name = flag.into_iter().chain(names.iter().map(ToString::to_string)).collect::<Vec<_>>().join(" ");
    if argument.is_positional() && !argument.is_required_set() { format!("[{name}]") } else { name }
}

/// Absent for an argument of which there is nothing to say.
fn argument_row(argument: &Arg) -> Option<Row> {
    let help = argument.get_help().map(ToString::to_string).unwrap_or_default();
    let (help, told_default) = help.split_once(" [default: ").unwrap_or((help.as_str(), ""));
    let default = argument.get_default_values().first().map(|default| code(default.to_string_lossy()));

    let values: Vec<String> = argument.get_possible_values().iter().map(|value| code(value.get_name())).collect();
    let lists_values = argument.get_action().takes_values() && (1..=MOST_VALUES).contains(&values.len());
    let sentences = [
        Some(help.to_owned()).filter(|help| !help.is_empty()),
        lists_values.then(|| format!("One of {}", values.join(", "))),
        argument.get_value_delimiter().map(|delimiter| format!("Separate several with `{delimiter}`")),
        argument.get_short().map(|short| format!("Also `-{short}`")),
        argument.get_env().map(|name| format!("Or set {}", code(name.to_string_lossy()))),
    ];
    let meaning = sentences.into_iter().flatten().collect::<Vec<_>>().join(". ");
    let default = default.unwrap_or_else(|| told_default.trim_end_matches(']').to_owned());
    (!meaning.is_empty()).then(|| [code(argument_name(argument)), default, meaning])
}

/// In the order of `--help`.
fn argument_rows<'a>(arguments: impl Iterator<Item = &'a Arg>) -> Vec<Row> {
    let mut arguments: Vec<&Arg> = arguments.collect();
    arguments.sort_by_key(|argument| (!argument.is_positional(), argument.get_display_order()));
    arguments.into_iter().filter_map(argument_row).collect()
}

/// Each command that has no commands of its own, with its whole name.
fn leaves<'a>(prefix: &str, parent: &'a Command) -> Vec<(String, &'a Command)> {
    let mut commands: Vec<&Command> = parent.get_subcommands().collect();
    commands.sort_by_key(|command| command.get_display_order());
    let mut all = Vec::new();
    for command in commands {
        let name = format!("{prefix}{}", command.get_name());
        if command.has_subcommands() {
            all.extend(leaves(&format!("{name} "), command));
        } else {
            all.push((name, command));
        }
    }
    all
}

#[test]
fn the_commands_are_current() {
    let program = stepback::definition(&stepback_statemachines::distribution());
    let mut overview = "\n## All commands\n\n| Command | What it does |\n|---|---|\n".to_owned();
    let mut details = Vec::new();
    for (name, command) in leaves("", &program) {
        let usage: Vec<String> =
            [name.clone()].into_iter().chain(command.get_positionals().map(argument_name)).collect();
        let mut usage = code(usage.join(" "));
        let rows = argument_rows(command.get_arguments().filter(|argument| argument.get_id() != "change"));
        if !rows.is_empty() {
            usage = format!("[{usage}](#{})", name.replace(' ', "-"));
            details.push(section(&code(&name), "", "Argument", &rows));
        }
        overview += &format!("| {usage} | {} |\n", command.get_about().expect("a description"));
    }

    let mut sections = vec![overview];
    let mut options: Vec<&Arg> = program.get_arguments().collect();
    options.sort_by_key(|option| option.get_help_heading());
    for group in options.chunk_by(|one, next| one.get_help_heading() == next.get_help_heading()) {
        let heading = group[0].get_help_heading().unwrap_or("Options");
        sections.push(section(heading, "", "Option", &argument_rows(group.iter().copied())));
    }
    assert_fresh("commands.md", &[sections, details].concat());
}

fn parameter_row(name: &str, parameter: &Value) -> Row {
    let mut meaning = parameter["Description"].as_str().expect("a description").replace('<', r"\<");
    if let Some(values) = parameter["AllowedValues"].as_array().filter(|values| values.len() <= MOST_VALUES) {
        meaning += &format!(" One of {}.", values.iter().map(value).collect::<Vec<_>>().join(", "));
    }
    [code(name), parameter.get("Default").map_or("Required".to_owned(), value), meaning]
}

/// `tofu fmt` puts each of a variable's own settings in one line, indented by two spaces.
fn variable_row(block: &str) -> Row {
    let setting = |name: &str| {
        let line = block.lines().find_map(|line| line.strip_prefix("  ")?.strip_prefix(name))?;
        Some(line.trim_start_matches([' ', '=']))
    };
    let (name, _) = block.split_once('"').expect("a quoted name");
    let description: String = serde_json::from_str(setting("description").expect("a description")).expect("a string");
    [code(name), setting("default").map_or("Required".to_owned(), code), description.replace('<', r"\<")]
}

#[test]
fn the_parameters_are_current() {
    let read = |path: &str| fs::read_to_string(Path::new("../../infra").join(path)).expect("a file");
    let template: Value = serde_json::from_str(&read("stepback.template.json")).expect("a template");
    let (mut rows, mut enabled, mut disabled) = (Vec::new(), Vec::new(), Vec::new());
    for (name, parameter) in template["Parameters"].as_object().expect("parameters") {
        match (name.starts_with(stepback_infra::SWITCH_PREFIX), parameter["Default"] == "true") {
            (false, _) => rows.push(parameter_row(name, parameter)),
            (true, true) => enabled.push(code(name)),
            (true, false) => disabled.push(code(name)),
        }
    }
    let switches = format!(
        "\n## Workflows\n\nThe template's default is `true` for {}.\n\nIt is `false` for {}.\n",
        enabled.join(", "),
        disabled.join(", ")
    );
    let variables: Vec<Row> = read("terraform/variables.tf").split("variable \"").skip(1).map(variable_row).collect();
    let sections = [
        section("The stack", "", "Parameter", &rows),
        switches,
        section("The Terraform module", "", "Variable", &variables),
    ];
    assert_fresh("parameters.md", &sections);
}

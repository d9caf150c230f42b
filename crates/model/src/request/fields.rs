//! Reads the fields of one object, and collects every problem rather than stopping at the first.

use serde_json::{Map, Value};

use crate::error::{Error, Kind};
use crate::text::{listed, nearest, shortened};

/// The field that tells an editor where the file's JSON Schema is. The reader ignores it.
pub(super) const FOR_EDITORS: &str = "$schema";
const MOST_UNKNOWN_REPORTED: usize = 20;

/// The error for a fault in a request.
pub fn invalid(message: impl AsRef<str>, hint: impl Into<String>) -> Error {
    Error::new(Kind::Failed, "InvalidRequest", message).hint(hint)
}

/// The entries of a list. A single value counts as a list of one.
pub fn entries(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A workflow that a request may name.
#[derive(Clone, Copy, Debug)]
pub struct KnownWorkflow {
    pub name: &'static str,
    /// Whether it may be a step of a transaction.
    pub may_be_step: bool,
}

/// One object of a request as its author wrote it, with the problems that have been found in it so far.
pub struct Fields<'a> {
    values: &'a Map<String, Value>,
    /// The workflows that the request may name.
    pub workflows: Vec<KnownWorkflow>,
    /// The path to this object, such as `dns.`, with which messages name its fields.
    prefix: String,
    is_new: bool,
    known: Vec<&'a str>,
    hidden: Vec<&'static str>,
    problems: Vec<Error>,
    /// These are listed after `problems`, and only for a new request.
    problems_if_new: Vec<Error>,
}

impl<'a> Fields<'a> {
    /// Starts reading a new request.
    pub fn new(request: &'a Value) -> Result<Self, Vec<Error>> {
        request
            .as_object()
            .map(Self::of)
            .ok_or_else(|| vec![invalid("The request is not a set of fields", "Begin with the line `workflow: NAME`")])
    }

    /// Starts reading a request that was accepted earlier, such as a step of a running transaction.
    /// What [`Self::problem_if_new`] reports does not count against it.
    pub fn accepted_earlier(request: &'a Value) -> Result<Self, Vec<Error>> {
        Ok(Self { is_new: false, ..Self::new(request)? })
    }

    fn of(values: &'a Map<String, Value>) -> Self {
        Self {
            values,
            workflows: Vec::new(),
            prefix: String::new(),
            is_new: true,
            known: Vec::new(),
            hidden: Vec::new(),
            problems: Vec::new(),
            problems_if_new: Vec::new(),
        }
    }

    /// A second reader of the same object, whose findings do not affect this one.
    pub(super) fn scratch(&self) -> Self {
        Self::of(self.values)
    }

    /// All of the object, as it is written.
    pub(super) fn all(&self) -> &'a Map<String, Value> {
        self.values
    }

    /// Goes on reading from an altered copy of the object.
    pub(super) fn over(self, values: &'a Map<String, Value>) -> Self {
        Self { values, ..self }
    }

    /// Makes a declared field unknown in this object.
    pub(super) fn hide(&mut self, name: &'static str) {
        self.hidden.push(name);
    }

    /// The field as it is written, which may be null.
    pub fn written(&self, name: &str) -> Option<&'a Value> {
        self.values.get(name).filter(|_| !self.hidden.contains(&name))
    }

    /// Whether the field is there and is not null.
    pub fn has(&self, name: &str) -> bool {
        self.written(name).is_some_and(|value| !value.is_null())
    }

    /// Marks the field as known, and gives its value unless that is null.
    pub fn take(&mut self, name: &'static str) -> Option<&'a Value> {
        if !self.known.contains(&name) && !self.hidden.contains(&name) {
            self.known.push(name);
        }
        self.written(name).filter(|value| !value.is_null())
    }

    /// Takes every field that has not been taken yet. The caller must have them checked later.
    pub fn take_rest(&mut self) -> Map<String, Value> {
        let rest: Vec<_> = self.values.iter().filter(|(name, _)| !self.known.contains(&name.as_str())).collect();
        self.known.extend(rest.iter().map(|(name, _)| name.as_str()));
        rest.into_iter().map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// The field's name as messages give it, such as `dns.ttl`.
    pub fn path(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Reports a problem, and how to mend it.
    pub fn problem(&mut self, message: impl AsRef<str>, hint: impl Into<String>) {
        self.problems.push(invalid(message, hint));
    }

    /// Reports something that can be read, but is probably not what its author meant.
    pub fn problem_if_new(&mut self, message: impl AsRef<str>, hint: impl Into<String>) {
        self.problems_if_new.push(invalid(message, hint));
    }

    /// Reports that the field cannot have this value. `fix` becomes the hint.
    pub fn bad_value(&mut self, name: &str, value: &Value, fix: &str) {
        let shown = shortened(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), 80);
        let shown = if shown.trim().is_empty() { "empty".to_owned() } else { format!("`{shown}`") };
        let mut letters = fix.chars();
        let hint: String = letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        self.problem(format!("`{}` cannot be {shown}", self.path(name)), hint);
    }

    /// Reports the field if it is missing.
    pub fn require(&mut self, name: &str, example: &str) {
        if !self.has(name) {
            self.problem(format!("`{}` is missing", self.path(name)), format!("Add it, as in `{name}: {example}`"));
        }
    }

    /// Whether a list of `count` entries is short enough. If it is not, that is reported.
    pub fn allows_entries(&mut self, name: &str, count: usize, most: usize) -> bool {
        if count > most {
            let message = format!("`{}` has {count} entries; the limit is {most}", self.path(name));
            self.problem(message, "Split the request");
        }
        count <= most
    }

    /// Whether [`Self::problem`] has been called for this object or one within it.
    pub fn has_problems(&self) -> bool {
        !self.problems.is_empty()
    }

    /// Parses a single value from its text, without the spaces round it. `parse` fails with how to mend the value.
    pub fn scalar<T>(&mut self, name: &str, value: &Value, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let parsed = match value {
            Value::String(text) => {
                parse(text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}')))
            }
            Value::Number(_) | Value::Bool(_) => parse(&value.to_string()),
            _ => Err("write a single value".into()),
        };
        parsed.map_err(|fix| self.bad_value(name, value, &fix)).ok()
    }

    /// Reads an object within this one, and adds its problems to these.
    pub(super) fn object<T>(
        &mut self,
        name: &str,
        values: &Map<String, Value>,
        read: impl FnOnce(&mut Fields<'_>) -> Option<T>,
    ) -> Option<T> {
        let mut inner =
            Fields { prefix: format!("{}.", self.path(name)), workflows: self.workflows.clone(), ..Fields::of(values) };
        let read = read(&mut inner);
        self.problems.extend(inner.unknown_fields().into_iter().chain(inner.problems));
        self.problems_if_new.extend(inner.problems_if_new);
        read
    }

    fn unknown_fields(&self) -> Vec<Error> {
        let unknown = self.values.keys().filter(|name| !self.known.contains(&name.as_str()) && *name != FOR_EDITORS);
        let problem = |name: &String| {
            let hint = match nearest(name, self.known.iter().copied()) {
                Some(meant) => format!("Did you mean `{meant}`?"),
                None => format!("Remove it. The fields here are {}", listed(&self.known)),
            };
            invalid(format!("Unknown field `{}`", self.path(&shortened(name, 60))), hint)
        };
        unknown.take(MOST_UNKNOWN_REPORTED).map(problem).collect()
    }

    /// Ends the reading early, because the field `needed` is missing or wrong and the others cannot be judged
    /// without it. The only unknown field that is reported is one that looks like a misspelling of `needed`.
    pub fn give_up(self, needed: &str) -> Vec<Error> {
        let misspelt = self.values.keys().find(|name| *name != needed && nearest(name, [needed]).is_some());
        let misspelt = misspelt.map(|name| {
            invalid(format!("Unknown field `{}`", shortened(name, 60)), format!("Did you mean `{needed}`?"))
        });
        misspelt.into_iter().chain(self.problems).collect()
    }

    /// Gives what was read, or else every problem. Unknown fields come first, because they often explain the rest.
    pub fn finish<T>(self, read: Option<T>) -> Result<T, Vec<Error>> {
        let mut problems = self.unknown_fields();
        problems.extend(self.problems);
        if self.is_new {
            problems.extend(self.problems_if_new);
        }
        read.filter(|_| problems.is_empty()).ok_or(problems)
    }
}

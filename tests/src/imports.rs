//! No two sibling modules import each other, directly or in a circle.
//!
//! This file needs only the standard library, so it also runs without a build of the workspace:
//! `rustc --edition 2024 --test tests/src/imports.rs -o /tmp/imports && /tmp/imports`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The text of each source file.
type Sources = BTreeMap<PathBuf, String>;
/// A path such as `crate::a::B`. A module is named by its path from the crate's root.
type Segments = Vec<String>;

const ITEM_KEYWORDS: [&str; 7] = ["const", "enum", "fn", "static", "struct", "trait", "type"];
/// Imports can lead to each other, so a name is followed only through this many.
const MOST_HOPS: usize = 6;

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The length of the comment, string or character literal that `text` begins with.
fn literal_length(text: &str) -> Option<usize> {
    let through = |start: usize, end: &str| text[start..].find(end).map(|at| start + at + end.len());
    let raw = text.strip_prefix("br").or(text.strip_prefix('r'));
    if let Some(body) = raw.and_then(|raw| raw.trim_start_matches('#').strip_prefix('"')) {
        let start = text.len() - body.len();
        return through(start, &format!("\"{}", "#".repeat(text[..start].matches('#').count())));
    }
    let mut chars = text.char_indices();
    match (chars.next()?.1, chars.clone().next()?.1) {
        ('/', '/') => through(2, "\n"),
        ('/', '*') => through(2, "*/"),
        ('\'', '\\') => through(3, "'"),
        ('\'', _) => chars.nth(1).filter(|(_, c)| *c == '\'').map(|(at, _)| at + 1),
        ('"', _) => loop {
            match chars.next()? {
                (at, '"') => break Some(at + 1),
                (_, '\\') => drop(chars.next()),
                _ => {}
            }
        },
        _ => None,
    }
}

/// The words and punctuation of the code, without comments and literals.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    while let Some(first) = text.chars().next() {
        let literal = literal_length(text);
        let length = literal.unwrap_or_else(|| match first {
            _ if text.starts_with("::") || text.starts_with("..") => 2,
            first if is_word(first) => text.find(|c| !is_word(c)).unwrap_or(text.len()),
            first => first.len_utf8(),
        });
        found.extend((literal.is_none() && !first.is_whitespace()).then(|| &text[..length]));
        text = &text[length..];
    }
    found
}

#[derive(Default)]
struct Module {
    items: BTreeSet<String>,
    /// What `use` brings into scope, by the name that it gets.
    imports: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path in the code, outside `use`.
    mentions: BTreeSet<Segments>,
}

impl Module {
    /// Reads the tree of one `use`, and returns the tokens after it.
    fn read_use<'a>(&mut self, mut path: Segments, tokens: &'a [&'a str]) -> &'a [&'a str] {
        match tokens {
            ["*", rest @ ..] => {
                self.globs.push(path);
                rest
            }
            ["{", ..] => {
                let mut rest = tokens;
                while !matches!(rest, [] | ["}", ..] | [",", "}", ..]) {
                    rest = self.read_use(path.clone(), &rest[1..]);
                }
                &rest[rest.iter().position(|token| *token == "}").map_or(0, |at| at + 1)..]
            }
            [name, "::", rest @ ..] => self.read_use([path, vec![name.to_string()]].concat(), rest),
            [name, rest @ ..] => {
                path.extend((*name != "self").then(|| name.to_string()));
                let (name, rest) = match rest {
                    ["as", "_", rest @ ..] => (path.join("::"), rest),
                    ["as", alias, rest @ ..] => (alias.to_string(), rest),
                    _ => (path.last().cloned().unwrap_or_default(), rest),
                };
                self.imports.insert(name, path);
                rest
            }
            [] => tokens,
        }
    }
}

/// What a name stands for.
enum Target {
    Module(Segments),
    /// An item of this module.
    Item(Segments),
}

#[derive(Default)]
struct Crate {
    modules: BTreeMap<Segments, Module>,
    /// The files that a `mod` names, which are therefore not the root of any crate.
    declared: BTreeSet<PathBuf>,
}

impl Crate {
    /// Reads a module whose children are in `folder`, and returns the tokens after its closing brace.
    fn read<'a>(&mut self, sources: &Sources, name: Segments, folder: &Path, mut rest: &'a [&'a str]) -> &'a [&'a str] {
        let (mut module, mut depth) = (Module::default(), 0);
        let child = |own: &str| [name.clone(), vec![own.to_owned()]].concat();
        while depth >= 0 {
            rest = match rest {
                [] => break,
                ["mod", own, "{", body @ ..] => self.read(sources, child(own), &folder.join(own), body),
                ["mod", own, ";", after @ ..] => {
                    self.read_file(sources, child(own), &folder.join(own));
                    after
                }
                ["use", tree @ ..] if tree.first() != Some(&"<") => module.read_use(Vec::new(), tree),
                ["." | "::", member, after @ ..] if member.starts_with(is_word) => after,
                [first, after @ ..] if first.starts_with(is_word) => {
                    if depth == 0 && ITEM_KEYWORDS.contains(first) {
                        module.items.extend(after.first().map(ToString::to_string));
                    }
                    let more = after.chunks_exact(2).take_while(|pair| pair[0] == "::").map(|pair| pair[1]);
                    module.mentions.insert([*first].into_iter().chain(more).map(str::to_owned).collect());
                    after
                }
                [other, after @ ..] => {
                    depth += i32::from(*other == "{") - i32::from(*other == "}");
                    after
                }
            };
        }
        // A macro may declare a module, which then shows only as the start of a path.
        for own in module.mentions.iter().filter(|path| path.len() > 1).map(|path| &path[0]) {
            if !self.modules.contains_key(&child(own)) && !module.imports.contains_key(own) {
                self.read_file(sources, child(own), &folder.join(own));
            }
        }
        self.modules.insert(name, module);
        rest
    }

    fn read_file(&mut self, sources: &Sources, name: Segments, folder: &Path) {
        let files = [folder.with_extension("rs"), folder.join("mod.rs")];
        for (file, text) in files.iter().filter_map(|file| sources.get_key_value(file)) {
            self.declared.insert(file.clone());
            self.read(sources, name.clone(), folder, &tokens(text));
        }
    }

    /// What each segment of a path stands for, as far as it stays in this crate.
    fn resolve(&self, from: &Segments, path: &[String], hops: usize) -> Vec<Target> {
        let mut targets = vec![Target::Module(from.clone())];
        for (index, name) in path.iter().enumerate() {
            let Some(Target::Module(scope)) = targets.last() else { break };
            let Some(target) = self.look_up(scope, name, index + 1 == path.len(), hops) else { break };
            targets.push(target);
        }
        targets.split_off(1)
    }

    fn look_up(&self, scope: &Segments, name: &String, is_last: bool, hops: usize) -> Option<Target> {
        let (module, child) = (self.modules.get(scope)?, [scope.clone(), vec![name.clone()]].concat());
        // A module and a function may share a name. Only the last segment can be the function.
        let import = module.imports.get(name).filter(|_| is_last || !self.modules.contains_key(&child));
        let follow = |path: &Segments| self.resolve(scope, path, hops.checked_sub(1)?).pop();
        match (name.as_str(), import) {
            ("crate", _) => Some(Target::Module(Vec::new())),
            ("self", _) => Some(Target::Module(scope.clone())),
            ("super", _) => Some(Target::Module(scope.split_last()?.1.to_vec())),
            (_, Some(path)) => follow(path),
            _ if self.modules.contains_key(&child) => Some(Target::Module(child)),
            _ if module.items.contains(name) => Some(Target::Item(scope.clone())),
            _ => module.globs.iter().find_map(|glob| match follow(glob)? {
                Target::Module(source) => self.look_up(&source, name, is_last, hops - 1),
                Target::Item(_) => None,
            }),
        }
    }

    /// Each pair of siblings of which the first uses the second, with one path that shows it.
    fn edges(&self) -> BTreeMap<(Segments, Segments), String> {
        let mut edges = BTreeMap::new();
        for (from, module) in &self.modules {
            let imported = module.imports.values().chain(&module.globs).map(|path| (path, true));
            for (path, is_import) in imported.chain(module.mentions.iter().map(|path| (path, false))) {
                for target in self.resolve(from, path, MOST_HOPS) {
                    let to = match target {
                        // A lone word in the code is a variable, even if a module has its name.
                        Target::Module(_) if !is_import && path.len() == 1 => continue,
                        Target::Module(to) | Target::Item(to) => to,
                    };
                    if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
                        let shown = || format!("{} uses {}", from.join("::"), path.join("::"));
                        edges.entry((from[..=fork].to_vec(), to[..=fork].to_vec())).or_insert_with(shown);
                    }
                }
            }
        }
        edges
    }

    /// The imports that are part of a circle.
    fn circular_imports(&self) -> Vec<String> {
        let edges = self.edges();
        let leads_to = |start: &Segments, end: &Segments| {
            let (mut seen, mut queue) = (BTreeSet::new(), vec![start]);
            while let Some(next) = queue.pop() {
                queue.extend(edges.keys().filter(|(from, to)| from == next && seen.insert(to)).map(|(_, to)| to));
            }
            seen.contains(end)
        };
        let circular = edges.iter().filter(|((from, to), _)| leads_to(to, from));
        circular.map(|((from, to), shown)| format!("{} -> {} ({shown})", from.join("::"), to.join("::"))).collect()
    }
}

/// The circular imports of every crate, each after the name of the crate's root file.
fn circular_imports(sources: &Sources) -> Vec<String> {
    let read = |(file, text): (&PathBuf, &String)| {
        let mut own = Crate::default();
        own.read(sources, Vec::new(), file.parent().unwrap(), &tokens(text));
        (file.clone(), own)
    };
    let crates: Vec<_> = sources.iter().map(read).collect();
    let roots = crates.iter().filter(|(file, _)| crates.iter().all(|(_, other)| !other.declared.contains(file)));
    let lines = roots.flat_map(|(file, own)| own.circular_imports().into_iter().map(move |line| (file, line)));
    lines.map(|(file, line)| format!("{}: {line}", file.display())).collect()
}

fn read_sources(root: &Path, folder: &Path, sources: &mut Sources) {
    for entry in fs::read_dir(root.join(folder)).unwrap().map(Result::unwrap) {
        let (name, path) = (entry.file_name().into_string().unwrap(), folder.join(entry.file_name()));
        if entry.file_type().unwrap().is_dir() && !name.starts_with('.') && name != "target" {
            read_sources(root, &path, sources);
        } else if name.ends_with(".rs") {
            sources.insert(path, fs::read_to_string(entry.path()).unwrap());
        }
    }
}

#[test]
fn no_sibling_modules_import_each_other() {
    let (here, mut sources) = (std::env::current_dir().unwrap(), Sources::new());
    let root = here.ancestors().find(|folder| folder.join("Cargo.lock").exists()).unwrap();
    read_sources(root, Path::new(""), &mut sources);
    assert!(sources.contains_key(Path::new("tests/src/imports.rs")));
    let found = circular_imports(&sources);
    assert!(found.is_empty(), "these imports are part of a circle:\n{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    let circles_with = |text_of_c: &str| {
        let files = [
            (
                "lib.rs",
                "mod a; mod b; declare!(c::C); pub use a::A as Renamed; pub use self::a::inner::*; struct Root;",
            ),
            ("a/mod.rs", "pub mod inner; pub struct A; use crate::{b::{self, B}, Root};"),
            ("a/inner.rs", "pub fn deep() {}"),
            ("b.rs", "pub struct B(super::c::C);"),
            ("c.rs", text_of_c),
        ];
        circular_imports(&files.map(|(file, text)| (file.into(), text.to_owned())).into()).len()
    };
    for text in [
        "use crate::a::A;",
        "use super::{Root, Renamed};",
        "fn f() { crate::deep() }",
        "use super::*; fn f(_: Renamed) {}",
        "mod tests { use super::super::a; }",
        "const QUOTE: char = '\"'; fn f<'a>(_: &'a crate::a::A) {}",
    ] {
        assert_eq!(circles_with(text), 3, "{text}");
    }
    assert_eq!(circles_with("mod x { use super::y::Y; pub struct X; } mod y { pub struct Y(super::x::X); }"), 2);
    for text in
        ["use crate::Root;", "// crate::a::A\nconst A: &str = r#\"\" crate::a::A\"#;", "use super::*; fn f(a: u8) {}"]
    {
        assert_eq!(circles_with(text), 0, "{text}");
    }
}

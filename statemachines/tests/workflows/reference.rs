//! The manual's tables of fields are made from the declarations.

use std::collections::BTreeSet;
use std::fs;

use stepback_model::request::{Common, Declared, reference};
use stepback_statemachines::workflows;

const MANUAL: &str = "../docs";
const START: &str = "<!-- fields: ";
const END: &str = "<!-- end of fields -->";

/// The page with a fresh table between each pair of markers. The names in the markers are added to `seen`.
fn renewed(page: &str, seen: &mut BTreeSet<String>) -> String {
    let mut parts = page.split(START);
    let mut fresh = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once(" -->").expect("a closed marker");
        let (_, rest) = rest.split_once(END).expect("a marker after the table");
        let declaration = match name {
            "common" => Common::declaration(),
            _ => workflows().get(name).expect("a workflow's name").form.own,
        };
        fresh += &format!("{START}{name} -->\n{}{END}{rest}", reference::table(declaration));
        seen.insert(name.to_owned());
    }
    fresh
}

#[test]
fn the_manual_has_a_current_table_of_fields_for_each_workflow() {
    let mut seen = BTreeSet::new();
    let paths = fs::read_dir(MANUAL).expect("the manual").map(|entry| entry.expect("a page").path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let page = fs::read_to_string(&path).expect("a page");
        let fresh = renewed(&page, &mut seen);
        if page != fresh {
            let may_update = std::env::var("INSTA_UPDATE").is_ok_and(|update| update == "always");
            assert!(may_update, "{path:?} is stale: run `INSTA_UPDATE=always cargo test --workspace table_of_fields`");
            fs::write(&path, fresh).expect("a page that can be written");
        }
    }
    let expected = workflows().iter().map(|entry| entry.name().to_owned()).chain(["common".to_owned()]);
    assert_eq!(seen, expected.collect());
}

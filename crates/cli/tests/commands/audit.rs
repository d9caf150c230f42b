//! `--reason`, the history in `show`, and the filters and the CSV of `list`.

use serde_json::{Value, json};

use crate::{ATTACH, Laptop};

const ROOT: &str = "arn:aws:iam::123456789012:root";

fn ids(laptop: &Laptop, flags: &str) -> Vec<String> {
    let changes = laptop.json(format!("list {flags}").trim(), "");
    changes.as_array().expect("changes").iter().map(|change| change["id"].as_str().expect("an id").into()).collect()
}

#[test]
fn the_command_signs_what_it_starts_and_keeps_each_reason() {
    let laptop = Laptop::new();
    let asking = format!("{ATTACH}approval: true\nstarted_by: somebody-else\nreason: From the file\n");
    laptop.run("run - --id first", &asking);
    laptop.run("reject first --reason Friday", "");
    laptop.run("run - --id second --reason Flag", &asking);
    laptop.run("approve second --reason Monday", "");
    laptop.run("undo second --reason Mistake", "");
    let history = |id: &str| -> Value {
        let shown = laptop.json(&format!("show {id}"), "");
        let all = [&shown].into_iter().chain(shown["acts"].as_array().expect("acts"));
        all.map(|one| json!([one["act"], one["started_by"], one["reason"]])).collect()
    };
    assert_eq!(history("first"), json!([[null, ROOT, "From the file"], ["reject", ROOT, "Friday"]]));
    assert_eq!(
        history("second"),
        json!([[null, ROOT, "Flag"], ["approve", ROOT, "Monday"], ["undo", ROOT, "Mistake"]])
    );
}

#[test]
fn approving_your_own_change_leaves_it_waiting_for_somebody_else() {
    let laptop = Laptop::new();
    laptop.run("run - --id web", &format!("{ATTACH}approval: {{ not_self: true }}\n"));
    assert_eq!(laptop.json("approve web", "")["cause"]["code"], "SelfApproval");
    assert_eq!(ids(&laptop, "--outcome awaiting-approval"), ["web"]);
    assert_eq!(laptop.run("reject web", "").status, 0);
}

#[test]
fn changes_from_before_have_no_starter_and_are_listed_filtered_and_undone() {
    let laptop = Laptop::new();
    std::fs::copy("../../tests/stored/format-1.json", laptop.0.path().join("sandbox.json")).expect("a file");
    let old = laptop.json("list", "");
    assert!(!old.to_string().contains("started_by") && !laptop.run("show rerouted", "").stdout.contains("History"));
    assert_eq!(laptop.json("undo rerouted --id back --reason Tidy", "")["outcome"], "done");
    let shown = laptop.json("show rerouted", "");
    assert_eq!((shown.get("started_by"), &shown["acts"][0]["started_by"]), (None, &json!(ROOT)));

    let second = |index: usize| format!("{}Z", &old[index]["started_at"].as_str().expect("a time")[..19]);
    let day = &second(0)[..10];
    assert_eq!(ids(&laptop, ""), ["egress", "rerouted", "denied", "web", "back"]);
    assert_eq!(ids(&laptop, "--by ROOT"), ["back"]);
    assert_eq!(ids(&laptop, "--workflow egress-enable"), ["egress", "rerouted", "back"]);
    assert_eq!(ids(&laptop, "--workflow eip-attach --limit 1"), ["web"]);
    assert_eq!(ids(&laptop, &format!("--since {} --until {}", second(1), second(2))), ["rerouted", "denied"]);
    assert_eq!(ids(&laptop, &format!("--since {day} --until {day}"))[0], "egress");
    assert_eq!(ids(&laptop, "--since 9000d").len(), 5);
    assert_eq!(ids(&laptop, "--until 9000d"), [""; 0]);
    assert_eq!(laptop.run("list --format csv", "").stdout.lines().count(), 6);
}

#[test]
fn a_flag_that_would_mislead_is_refused() {
    let laptop = Laptop::new();
    let too_long = format!("stop web --reason {}", "x".repeat(501));
    let cases = [
        ("list --since 1M", "small `m`"),
        ("list --since yesterday", "`7d`"),
        ("list --since 1d --until 2d", "after its end"),
        ("list --workflow eip-atach", "Did you mean `eip-attach`?"),
        ("list --by=", "give it a value"),
        ("list --limit 0", "--limit"),
        ("list --format csv --json", "Keep one of the two"),
        ("doctor --format csv", "does not print `csv`"),
        ("list --reason Curious", "Leave `--reason` out"),
        (&too_long, "at most 500"),
    ];
    for (line, expected) in cases {
        let ran = laptop.run(line, "");
        assert!(ran.status == 2 && ran.stderr.contains(expected), "{line}: {}", ran.stderr);
    }
}

#[test]
fn a_reason_stays_text_in_a_spreadsheet_a_terminal_and_a_page() {
    let laptop = Laptop::new();
    let cases = [
        ("=1+1", "'=1+1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("-2.5", "-2.5"),
        ("a; \"+1\",b", "a;' \"+1\",b"),
        ("<script>\u{1b}[31m\r\n=2\u{202e}", r"<script>\u{1b}[31m\r\n=2\u{202e}"),
    ];
    for (index, (reason, _)) in cases.iter().enumerate() {
        let request =
            json!({ "workflow": "eip-release", "name": "absent", "id": format!("c{index}"), "reason": reason });
        assert_eq!(laptop.json("run -", &request.to_string())["reason"], *reason);
    }
    let table = laptop.run("list --format csv", "").stdout;
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    let column = reader.headers().expect("a header").iter().position(|name| name == "reason").expect("the column");
    let cells = Vec::from_iter(reader.records().map(|row| row.expect("a row")[column].to_owned()));
    assert_eq!(cells, cases.map(|(_, cell)| cell));

    let (text, page) = (laptop.run("show c5", "").stdout, laptop.run("show c5 --html", "").stdout);
    assert!(text.contains(&format!("started by {ROOT}\n    reason: {}\n", cases[5].1)), "{text}");
    assert!(page.contains(&format!("started by {ROOT}")) && page.contains("reason: &lt;script&gt;"), "{page}");
    assert!(!page.contains("<script") && !page.contains(['\u{1b}', '\u{202e}']));
}

//! The fields that any request may have, and those that stepback sets in the requests that it sends itself.

use stepback_model::request::OnFailure;
use strum::VariantNames;

use super::values::{DURATION, Object, duration, filled, flag, list, matching, tags, text, text_matching, word};

pub fn add_fields(request: Object) -> Object {
    let alarms = Object::default().required("names", filled(list(text())), "CloudWatch alarms.").optional(
        "for",
        duration(),
        "How long to watch them.",
    );
    let within = Object::default().required("transaction", text(), "The transaction's id.").optional(
        "is_last",
        flag(),
        "Whether this is its last step.",
    );
    request
        .optional(
            "id",
            text_matching("[A-Za-z0-9_.][A-Za-z0-9_.-]{0,79}"),
            "Names the change. Sent again, it gives the first result.",
        )
        .optional("account", text_matching("([0-9][ -]?){9,12}"), "Refuse in any other account.")
        .optional("region", matching("[A-Za-z]+(-[A-Za-z]+)+-[0-9]+"), "Refuse in any other region.")
        .optional("tags", tags(), "Tags for what is created.")
        .optional(
            "expires",
            matching(&format!("{DURATION}|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}([Tt ].+)?")),
            "When what is created may be swept away: a duration such as `7d`, a date, or a date with a time.",
        )
        .optional("plan_only", flag(), "Stop after the plan.")
        .optional("expect_plan", text_matching("[A-Za-z0-9_.-]{1,80}"), "Refuse unless the plan has this digest.")
        .optional(
            "on_failure",
            word(OnFailure::VARIANTS),
            "`rollback`, the default, or `hold`: stay put and end `stuck`.",
        )
        .optional("timeout", duration(), "Roll back if the change has not finished by then.")
        .optional("settle", duration(), "How long reads may lag behind writes: `30s` by default, `5m` at most.")
        .optional("allow_managed", flag(), "Allows altering what CloudFormation or another tool has tagged as its own.")
        .optional("accept", list(text()), "The losses to allow, by the names that a refusal gives them.")
        .optional("approval", flag(), "Wait for a person to approve the plan.")
        .optional("approval_timeout", duration(), "How long to wait for that approval.")
        .optional("rollback_alarms", alarms, "Roll back if one of these alarms fires.")
        .optional("within", within, "Set by a transaction, in each of its steps.")
}

pub fn add_sweep(request: Object) -> Object {
    let sweep = Object::default().optional("expires_by", text(), "The tag `ExpiresBy`, as the janitor found it.");
    request.optional("sweep", sweep, "Set by the janitor.")
}

pub fn add_claim(request: Object) -> Object {
    let claim = Object::default()
        .required("holder", text(), "Who holds the claim.")
        .optional("rollback", flag(), "Whether the holder's stack is rolling back.")
        .optional("request", text(), "The custom resource's request. Once that is answered, no update begins.");
    request.optional("claim", claim, "Set by the custom resource.")
}

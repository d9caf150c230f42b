//! Copies an alias and its versions from a real account into the sandbox, for `rehearse`.

use serde_json::{Value, json};
use stepback_rehearsal::{Footprint, ToCopy};

use crate::alias::Shift;
use crate::workflow::AliasShift;

impl Footprint for AliasShift {
    fn footprint(fields: &Value, copy: &mut ToCopy) {
        let (Some(function), Some(alias)) = (copy.known(&fields["function"]), copy.known(&fields["alias"])) else {
            return;
        };
        let version = copy.known(&fields["version"]).unwrap_or_else(|| fields["version"].to_string());
        copy.notes
            .push("The alias is copied without its provisioned concurrency, and without a stack that owns it".into());
        copy.with(async move |cx, account| {
            let (name, lambda) = (Shift { function, alias, version }, cx.client(aws_sdk_lambda::Client::new));
            let Some(found) = name.read(&lambda).await? else { return Ok(()) };
            let added = &mut account.resources_mut().added;
            added.insert(name.to_string(), super::alias(&found.routing.version, json!(found.routing.weights)));
            for version in [found.routing.version, name.version.clone()] {
                if let Some((role, dead_letters)) = name.read_version(&lambda, &version).await? {
                    added.insert(
                        format!("{}:{version}", name.function),
                        super::version(role.as_deref(), dead_letters.as_deref()),
                    );
                }
            }
            Ok(())
        });
    }
}

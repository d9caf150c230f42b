//! How Lambda is read before a shift is planned, and after it has written.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_lambda::Client;
use serde::{Deserialize, Serialize};
use stepback_core::{Context, LedgerAccess, Service, Spec, Undo, UndoFindings};
use stepback_lookup::{STACK_PERMISSIONS, stack_owning};
use stepback_model::change::Change;
use stepback_model::effect::{Observed, Property, RecentWrite};
use stepback_model::error::Result;
use stepback_model::ids::LockKey;
use stepback_model::tags::Manager;

use crate::alias::{Alias, READ, Shift, Version};

pub struct Aliases;

#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    pub alias: Option<Alias>,
    pub manager: Option<Manager>,
    /// The versions that matter and that exist.
    pub versions: BTreeMap<String, Version>,
}

impl Observed for Facts {
    fn value(&self, property: &Property) -> Option<Option<String>> {
        (property.resource == "alias").then(|| self.alias.as_ref().map(|alias| alias.routing.to_string()))
    }
}

impl Service for Aliases {
    const RESOLVE: Spec = Spec::new("ResolveAlias", "Names the lock that the request needs").ledger(LedgerAccess::None);
    const INSPECT: Spec =
        Spec::new("InspectAlias", "Reads the alias, its versions and its owner").needs(&[READ, STACK_PERMISSIONS]);
    const VERIFY: Spec = Spec::new("VerifyAlias", "Checks that the alias reads back").needs(&[READ]);

    type Query = Shift;
    type Facts = Facts;

    fn locks(shift: &Shift, _: &Facts) -> BTreeSet<LockKey> {
        [LockKey::of("alias", shift)].into()
    }

    async fn inspect(cx: &Context, change: &Change, shift: &Shift, recent: &[RecentWrite]) -> Result<Facts> {
        let (began, lambda) = (cx.now(), cx.client(Client::new));
        let mut facts = Facts { alias: shift.read(&lambda).await?, ..Facts::default() };
        cx.check_fresh(&facts, recent, began)?;
        let Some(alias) = &facts.alias else { return Ok(facts) };
        let mut wanted = vec![alias.routing.version.clone(), shift.version.clone()];
        if let Some(undone) = &change.undoes {
            wanted.extend(cx.ledger.plan(undone).await?.outputs["previous_version"].as_str().map(str::to_owned));
        } else if !change.request.common.allow_managed {
            facts.manager = stack_owning(cx, &alias.arn, "AWS::Lambda::Alias").await?.map(Manager::Stack);
        }
        for name in wanted {
            let version = shift.read_version(&lambda, &name).await?;
            facts.versions.extend(version.map(|version| (name, version)));
        }
        Ok(facts)
    }

    async fn observe(cx: &Context, shift: &Shift, _: &[&Property]) -> Result<Facts> {
        Ok(Facts { alias: shift.read_warm(&cx.client(Client::new)).await?, ..Facts::default() })
    }

    fn check_undo(undo: &Undo<'_>, facts: &Facts) -> UndoFindings {
        let version = undo.plan.outputs["previous_version"].as_str().unwrap_or_default();
        let tasks = undo.tasks().filter(|_| !facts.versions.contains_key(version));
        let obstacles = tasks.map(|task| Undo::no_way_back(task, format!("version {version} is gone"))).collect();
        UndoFindings { obstacles, ..UndoFindings::default() }
    }
}

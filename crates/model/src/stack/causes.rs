//! Why each resource in a change set changes: because of the edited lists, or for some other reason.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{ALIASES, Fate, Outline, ResourceChange};
use crate::text::listed;

/// Why a value differs after the update.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Causes {
    lists: BTreeSet<String>,
    /// SSM-typed parameters with a newer value.
    refreshed: BTreeSet<String>,
    /// Whether it comes from another resource in the change set. That resource is judged by itself.
    follows_resource: bool,
}

impl Causes {
    fn unrelated(&self) -> Option<String> {
        if !self.refreshed.is_empty() {
            return Some(format!("Parameter Store has a newer value for {}", listed(&self.refreshed)));
        }
        (self.lists.is_empty() && !self.follows_resource).then(|| "of something other than the edited lists".to_owned())
    }
}

/// The parameters and resources of one template that differ after the update.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sources(BTreeMap<String, Causes>);

impl Sources {
    pub fn of_lists<'a>(lists: impl IntoIterator<Item = &'a String>) -> Self {
        let source = |list: &String| (list.clone(), Causes { lists: [list.clone()].into(), ..Causes::default() });
        Self(lists.into_iter().map(source).collect())
    }

    /// Adds the SSM-typed parameters whose value in the change set is not the stack's.
    pub fn add_refreshed(&mut self, of_stack: &BTreeMap<String, String>, of_change_set: &BTreeMap<String, String>) {
        for (name, _) in of_change_set.iter().filter(|(name, new)| of_stack.get(*name).is_some_and(|old| old != *new)) {
            self.0.entry(name.clone()).or_default().refreshed.insert(name.clone());
        }
    }

    /// Those of a nested stack, from the parameters that it is passed.
    pub fn passed_to(&self, outline: &Outline, nested: &str) -> Self {
        let passed = outline.resource(nested)["Properties"]["Parameters"].as_object().into_iter().flatten();
        Self(passed.map(|(name, value)| (name.clone(), self.behind(outline, value, nested))).collect())
    }

    fn behind(&self, outline: &Outline, expression: &Value, own_name: &str) -> Causes {
        let mut all = Causes::default();
        for causes in
            outline.names_in(expression).iter().filter(|name| *name != own_name).filter_map(|name| self.0.get(name))
        {
            all.lists.extend(causes.lists.iter().cloned());
            all.refreshed.extend(causes.refreshed.iter().cloned());
            all.follows_resource |= causes.follows_resource;
        }
        all
    }

    /// Fills in `depends_on` and `unrelated` for the changes of one template, which become sources themselves.
    pub fn explain(&mut self, outline: &Outline, changes: &mut [ResourceChange]) {
        loop {
            let before = self.clone();
            changes.iter_mut().for_each(|change| self.explain_one(outline, change));
            if *self == before {
                return;
            }
        }
    }

    fn explain_one(&mut self, outline: &Outline, change: &mut ResourceChange) {
        let name = change.logical_id().to_owned();
        let resource = outline.resource(&name);
        let (properties, is_in_place) = (&resource["Properties"], !matches!(change.fate, Fate::Add | Fate::Remove));
        // Each changed property needs a cause of its own, or one that the edit changes would cover for the others.
        let parts: Vec<&Value> = match is_in_place {
            false => vec![&resource["Condition"]],
            true if change.properties.is_empty() => vec![properties],
            true => (change.properties.iter())
                .map(|part| properties.get(part).or(resource.get(part)).unwrap_or(properties))
                .collect(),
        };
        let causes: Vec<Causes> = parts.into_iter().map(|part| self.behind(outline, part, &name)).collect();
        change.depends_on = causes.iter().flat_map(|causes| causes.lists.iter().cloned()).collect();
        // CloudFormation lists every nested stack, touched or not. What changes inside is judged there.
        let is_only_passed_through = is_in_place && change.kind == ResourceChange::STACK;
        change.unrelated = causes.iter().find_map(Causes::unrelated).filter(|_| !is_only_passed_through);
        change.serves_aliases = (change.is_custom() || change.kind.starts_with("AWS::Route53::RecordSet"))
            && outline.names_in(properties).contains(ALIASES);
        self.0.insert(name, Causes { lists: change.depends_on.clone(), follows_resource: true, ..Causes::default() });
    }
}

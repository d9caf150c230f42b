//! Why each resource in a change set changes: because of the edited lists, or for some other reason.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use stepback_model::text::listed;

use super::{ResourceAction, ResourceChange};
use crate::lists::ALIASES;
use crate::template::Template;

/// Why a value differs after the update.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Causes {
    /// The edited lists that it depends on.
    lists: BTreeSet<String>,
    /// The SSM-typed parameters that it depends on, and for which Parameter Store has a newer value.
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
    /// The sources in the outermost stack, whose parameters are these edited lists.
    pub fn of_lists<'a>(lists: impl IntoIterator<Item = &'a String>) -> Self {
        let source = |list: &String| (list.clone(), Causes { lists: [list.clone()].into(), ..Causes::default() });
        Self(lists.into_iter().map(source).collect())
    }

    /// Adds the SSM-typed parameters whose value in the change set is not the stack's.
    pub(crate) fn add_refreshed(
        &mut self,
        of_stack: &BTreeMap<String, String>,
        of_change_set: &BTreeMap<String, String>,
    ) {
        for (name, _) in of_change_set.iter().filter(|(name, new)| of_stack.get(*name).is_some_and(|old| old != *new)) {
            self.0.entry(name.clone()).or_default().refreshed.insert(name.clone());
        }
    }

    /// The sources in a nested stack, going by the parameters that are passed to it.
    pub(crate) fn passed_to(&self, template: &Template, nested: &str) -> Self {
        let passed = template.resource(nested)["Properties"]["Parameters"].as_object().into_iter().flatten();
        Self(passed.map(|(name, value)| (name.clone(), self.behind(template, value, nested))).collect())
    }

    fn behind(&self, template: &Template, expression: &Value, own_name: &str) -> Causes {
        let mut all = Causes::default();
        for causes in
            template.names_in(expression).iter().filter(|name| *name != own_name).filter_map(|name| self.0.get(name))
        {
            all.lists.extend(causes.lists.iter().cloned());
            all.refreshed.extend(causes.refreshed.iter().cloned());
            all.follows_resource |= causes.follows_resource;
        }
        all
    }

    /// Fills in `depends_on` and `unrelated` for the changes of one template, which become sources themselves.
    pub fn explain(&mut self, template: &Template, changes: &mut [ResourceChange]) {
        loop {
            let before = self.clone();
            changes.iter_mut().for_each(|change| self.explain_one(template, change));
            if *self == before {
                return;
            }
        }
    }

    fn explain_one(&mut self, template: &Template, change: &mut ResourceChange) {
        let name = change.logical_id().to_owned();
        let resource = template.resource(&name);
        let (properties, is_in_place) =
            (&resource["Properties"], !matches!(change.action, ResourceAction::Add | ResourceAction::Remove));
        // Each changed property is judged apart. Otherwise one that the edit explains would hide one that it does not.
        let parts: Vec<&Value> = match is_in_place {
            false => vec![&resource["Condition"]],
            true if change.properties.is_empty() => vec![properties],
            true => (change.properties.iter())
                .map(|part| properties.get(part).or(resource.get(part)).unwrap_or(properties))
                .collect(),
        };
        let causes: Vec<Causes> = parts.into_iter().map(|part| self.behind(template, part, &name)).collect();
        change.depends_on = causes.iter().flat_map(|causes| causes.lists.iter().cloned()).collect();
        // A change set lists every nested stack, whether it changes or not. The changes inside it are judged apart.
        let is_only_passed_through = is_in_place && change.resource_type == ResourceChange::STACK;
        change.unrelated = causes.iter().find_map(Causes::unrelated).filter(|_| !is_only_passed_through);
        change.serves_aliases = (change.is_custom() || change.resource_type.starts_with("AWS::Route53::RecordSet"))
            && template.names_in(properties).contains(ALIASES);
        self.0.insert(name, Causes { lists: change.depends_on.clone(), follows_resource: true, ..Causes::default() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_depends_on_the_parameters_behind_its_condition_in_json_and_in_yaml() {
        let yaml = "Metadata: { Version: 1.10 }\nParameters: { A: {}, B: {}, C: {} }
Conditions: { HasA: !Not [!Equals [!Ref A, '']], Either: !Or [!Condition HasA, !Equals [!Sub '${B}', x]] }
Resources: { R: { Condition: Either, Properties: { Name: !Ref C } } }";
        let json = r#"{"Metadata": {"Version": 1.10}, "Parameters": {"A": {}, "B": {}, "C": {}},
"Conditions": {"HasA": {"Fn::Not": [{"Ref": "A"}]}, "Either": {"Fn::Or": [{"Condition": "HasA"}, {"Ref": "B"}]}},
"Resources": {"R": {"Condition": "Either", "Properties": {"Name": {"Ref": "C"}}}}}"#;
        for template in [yaml, json].map(|body| Template::read(body).unwrap()) {
            assert_eq!(template.version().as_deref(), Some("1.10"));
            let mut changes = [ResourceAction::Remove, ResourceAction::Modify]
                .map(|action| ResourceChange::new("R".into(), "X::Y::Z", action, None));
            Sources::of_lists(&["A", "B", "C"].map(String::from)).explain(&template, &mut changes[..1]);
            Sources::of_lists(&["A".to_owned()]).explain(&template, &mut changes[1..]);
            assert_eq!(Vec::from_iter(&changes[0].depends_on), ["A", "B"]);
            // Its condition decides whether it exists, and explains no change to a property.
            assert!(changes[0].unrelated.is_none() && changes[1].unrelated.is_some());
        }
    }
}

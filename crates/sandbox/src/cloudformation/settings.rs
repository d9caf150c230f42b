//! Reads and checks the template, parameters and capabilities that a call gives.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::blueprint::Blueprint;
use super::{Call, invalid, parameter_store};
use crate::Account;
use crate::http::{Answer, Rejection};
use crate::resources::stacks::{Settings, Stack, Template};

const LONGEST_BODY_BYTES: usize = 51_200;
const LONGEST_FILE_BYTES: usize = 1024 * 1024;
pub const AUTO_EXPAND: &str = "CAPABILITY_AUTO_EXPAND";
const CAPABILITIES: [&str; 3] = ["CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", AUTO_EXPAND];

pub fn template_at(account: &Account, url: &str) -> Result<Arc<Template>, String> {
    let body = account.templates.get(url).ok_or("S3 error: The specified key does not exist.")?;
    if body.len() > LONGEST_FILE_BYTES {
        return Err(format!("Template may not exceed {LONGEST_FILE_BYTES} bytes in size."));
    }
    Template::try_from(body.clone()).map(Arc::new)
}

pub fn check_updatable(id: &str, stack: &Stack) -> Result<(), String> {
    let refusal = || format!("Stack:{id} is in {} state and can not be updated.", stack.status);
    stack.status.is_updatable().then_some(()).ok_or_else(refusal)
}

pub fn check_update(account: &Account, id: &str, stack: &Stack, settings: &Settings) -> Result<(), String> {
    check_updatable(id, stack)?;
    let blueprint = Blueprint::new(account, id, settings)?;
    for part in &blueprint.parts {
        if stack.resources.get(&part.name).is_some_and(|old| old.r#type != blueprint.declared(part).r#type) {
            return Err(format!(
                "Update of resource type is not permitted. The new template modifies resource type of the following \
                 resources: [{}]",
                part.name
            ));
        }
    }
    Ok(())
}

pub fn lacking(message: String) -> Rejection {
    Rejection::new("InsufficientCapabilitiesException", message)
}

impl Call<'_> {
    pub fn template(&self, previous: Option<&Settings>) -> Answer<Arc<Template>> {
        let previous = previous.filter(|_| self.params.get("UsePreviousTemplate") == Some("true"));
        match (self.params.get("TemplateBody"), self.params.get("TemplateURL"), previous) {
            (Some(body), None, None) if body.len() > LONGEST_BODY_BYTES => Err(format!(
                "Value at 'templateBody' failed to satisfy constraint: Member must have length less than or equal to \
                 {LONGEST_BODY_BYTES}"
            )),
            (Some(body), None, None) => Template::try_from(body.to_owned()).map(Arc::new),
            (None, Some(url), None) => template_at(&self.world.account, url),
            (None, None, Some(previous)) => Ok(previous.template.clone()),
            _ => Err("Exactly one of TemplateBody, TemplateURL and UsePreviousTemplate must be specified.".into()),
        }
        .map_err(invalid)
    }

    fn parameters(&self, previous: Option<&Settings>) -> Result<BTreeMap<String, String>, String> {
        let field = |index: usize, name: &str| self.params.get(&format!("Parameters.member.{index}.{name}"));
        let read = |(index, key): (usize, &str)| {
            let value = field(index, "ParameterValue").unwrap_or_default();
            let value = match previous.and_then(|previous| previous.parameters.get(key)) {
                _ if field(index, "UsePreviousValue") != Some("true") => Ok(value),
                _ if !value.is_empty() => Err("and non empty value for a parameter"),
                Some(previous) => Ok(previous.as_str()),
                None => Err("for a parameter key not in the previous template"),
            };
            value.map(|value| (key.to_owned(), value.to_owned())).map_err(|problem| {
                format!("Invalid input for parameter key {key}. Cannot specify usePreviousValue as true {problem}")
            })
        };
        (1..).map_while(|index| Some((index, field(index, "ParameterKey")?))).map(read).collect()
    }

    /// If the call leaves out the role or the tags, they are taken from `previous`. Nothing else is.
    pub fn settings(&self, previous: Option<&Settings>) -> Answer<Settings> {
        let template = self.template(previous)?;
        let parameters = self.parameters(previous).and_then(|given| template.parameters(given)).map_err(invalid)?;
        let capabilities: BTreeSet<String> =
            self.params.list("Capabilities.member").into_iter().map(Into::into).collect();
        if let Some(unknown) = capabilities.iter().find(|given| !CAPABILITIES.contains(&given.as_str())) {
            return Err(invalid(format!("Value '{unknown}' at 'capabilities' failed to satisfy constraint")));
        }
        template.check_capabilities(&capabilities).map_err(lacking)?;
        let role = self.params.get("RoleARN").map(str::to_owned).or_else(|| previous?.role.clone());
        let tags = match (self.params.tags("Tags.member"), previous) {
            (tags, Some(previous)) if tags.is_empty() && self.params.get("Tags").is_none() => previous.tags.clone(),
            (tags, _) => tags,
        };
        let resolved =
            parameter_store::resolve_parameters(&self.world.account, &template, &parameters).map_err(invalid)?;
        let is_copy = previous.is_some_and(|previous| previous.is_copy);
        Ok(Settings { template, parameters, capabilities, role, tags, resolved, is_copy })
    }
}

//! The parameters of a call in the query protocol.

use std::collections::BTreeMap;

use crate::http::{Answer, Rejection};
use crate::resources::Tags;

pub struct Params(pub BTreeMap<String, String>);

impl Params {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn required(&self, name: &str) -> Answer<&str> {
        self.get(name)
            .ok_or_else(|| Rejection::new("MissingParameter", format!("The request must contain the parameter {name}")))
    }

    pub fn flag(&self, name: &str) -> Answer<Option<bool>> {
        let invalid = |_| Rejection::new("InvalidParameterValue", format!("{name} must be true or false."));
        self.get(name).map(str::parse).transpose().map_err(invalid)
    }

    /// Rejects any parameter that is not among the words of `known`.
    pub fn only(&self, known: &[&str]) -> Answer<()> {
        let is_known = |name: &&str| known.iter().flat_map(|words| words.split(' ')).any(|word| word == *name);
        let mut names = self.0.keys().filter_map(|name| name.split('.').next());
        let unknown = names.find(|name| !matches!(*name, "Action" | "Version") && !is_known(name));
        unknown.map_or(Ok(()), |name| Err(Rejection::unsupported(format!("the parameter {name} in this call"))))
    }

    /// The values of `name.1`, `name.2` and so on.
    pub fn list(&self, name: &str) -> Vec<&str> {
        (1..).map_while(|index| self.get(&format!("{name}.{index}"))).collect()
    }

    /// Each filter's name and values.
    pub fn filters(&self) -> Vec<(&str, Vec<&str>)> {
        (1..)
            .map_while(|index| {
                Some((self.get(&format!("Filter.{index}.Name"))?, self.list(&format!("Filter.{index}.Value"))))
            })
            .collect()
    }

    /// The keys below `name`, each with its value if it has one.
    pub fn tag_list(&self, name: &str) -> Vec<(&str, Option<&str>)> {
        (1..)
            .map_while(|index| {
                Some((self.get(&format!("{name}.{index}.Key"))?, self.get(&format!("{name}.{index}.Value"))))
            })
            .collect()
    }

    pub fn tags(&self, name: &str) -> Tags {
        self.tag_list(name)
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value.unwrap_or_default().to_owned()))
            .collect()
    }
}

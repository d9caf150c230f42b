//! What `done` means for a shift. The checker holds every trial to this.

use serde_json::json;
use stepback_rehearsal::{Done, Evidence};

use crate::workflow::AliasShift;

impl Done for AliasShift {
    fn shortfalls(&self, evidence: &Evidence<'_>) -> Vec<String> {
        let id = format!("{}:{}", self.function, self.alias);
        let routing = evidence.after.added.get(&id).map(|alias| json!(alias.attributes));
        let wanted = json!({ "FunctionVersion": self.version.to_string(), "AdditionalVersionWeights": {} });
        Vec::from_iter((routing != Some(wanted)).then(|| format!("{id} does not send all traffic to {}", self.version)))
    }
}

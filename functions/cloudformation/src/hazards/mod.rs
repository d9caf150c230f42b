//! What an update of a stack would do that its request does not ask for.

mod lost_routes;
mod new_routing;
mod records;
mod within;

use std::collections::BTreeSet;

pub use records::RecordValue;
use serde::{Deserialize, Serialize};
use stepback_ec2::facts::{Address, Holder, Network};
use stepback_ec2::losses::name;
use stepback_model::error::{Error, LOSS};
use stepback_model::text::listed;

use crate::changes::ResourceChange;
use crate::fields::StackName;
use crate::lists::{Edit, Parameters};

pub const WOULD_DESTROY: &str = "WouldDestroy";
const UNRELATED_CHANGE: &str = "UnrelatedChange";
/// The name of a loss of data begins with this.
const DATA: &str = "data:";

/// One reason to refuse an update.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hazard {
    pub reason: Error,
    /// The lists whose edit causes it. If there are none, any update of the stack would cause it.
    pub lists: BTreeSet<String>,
}

impl Hazard {
    fn of(change: &ResourceChange, reason: Error) -> Self {
        Self { reason, lists: change.depends_on.clone() }
    }

    /// Whether data would be lost because the last workload that uses it is leaving.
    pub(crate) fn is_data_of_last_user(&self) -> bool {
        self.reason.code == LOSS && self.reason.loss.as_ref().is_some_and(|name| name.starts_with(DATA))
    }

    pub(crate) fn is_unrelated_change(&self) -> bool {
        self.reason.code == UNRELATED_CHANGE
    }

    pub(crate) fn is_unasked_removal(&self) -> bool {
        self.reason.code == WOULD_DESTROY
    }
}

/// What is outside a stack, and may depend on a resource that an update deletes.
#[derive(Default)]
pub struct Surroundings {
    /// The physical ids of the stack's own resources.
    pub owned: BTreeSet<String>,
    pub networks: Vec<Network>,
    pub addresses: Vec<Address>,
    pub records: Vec<RecordValue>,
    pub imports: Vec<Import>,
}

/// An export that an update would remove or alter, with the stacks that import it.
pub struct Import {
    pub export: String,
    pub stacks: Vec<String>,
    /// The lists whose edit causes that.
    pub lists: BTreeSet<String>,
}

/// An edit of a stack's lists, with what its change set says.
pub struct StackUpdate<'a> {
    pub stack: &'a StackName,
    pub parameters: &'a Parameters,
    pub edit: &'a Edit,
    pub changes: &'a [ResourceChange],
}

impl StackUpdate<'_> {
    /// The harm to routes, addresses, records and stacks that are not part of this stack.
    pub fn hazards_outside(&self, around: &Surroundings, region: &str) -> Vec<Hazard> {
        let mut hazards = Vec::new();
        for network in &around.networks {
            hazards.extend(
                self.changes.iter().flat_map(|change| self.hazards_of_new_routing(&around.owned, network, change)),
            );
            hazards.extend(self.lost_routes(&around.owned, network));
        }
        hazards.extend(around.addresses.iter().filter_map(|address| self.lost_address(&around.owned, address)));
        hazards.extend(self.lost_records(&around.records, region));
        hazards.extend(around.imports.iter().map(|import| self.broken_import(import)));
        hazards
    }

    /// The loss if the update releases an address that something outside the stack holds.
    fn lost_address(&self, owned: &BTreeSet<String>, address: &Address) -> Option<Hazard> {
        let (ip, holder) = (address.ip?, address.holder.as_ref()?);
        let is_owned = match holder {
            Holder::Seat(seat) => {
                owned.iter().any(|id| seat.goes_by(id)) || owned.contains(address.association.as_ref()?)
            }
            Holder::Gateway(id) => owned.contains(id.as_str()),
            Holder::Service(_) => true,
        };
        let cause = self.deleting(&ip.to_string()).filter(|_| !is_owned)?;
        let so = format!("and {holder} would lose `{ip}`");
        Some(self.loss(cause, name::address(ip), so, "Give it another address first"))
    }

    fn broken_import(&self, Import { export, stacks, lists }: &Import) -> Hazard {
        let message = format!(
            "Updating `{}` would fail, because its export `{export}` would go or change, and is imported by {}",
            self.stack.short(),
            listed(stacks)
        );
        let hint = "Remove that import first, or keep a workload in the list";
        Hazard { reason: Error::conflict("ExportInUse", message).hint(hint), lists: lists.clone() }
    }

    /// The change that deletes the resource with this physical id.
    fn deleting(&self, id: &str) -> Option<&ResourceChange> {
        self.changes.iter().find(|change| change.deletes() && change.physical_id.as_deref() == Some(id))
    }

    /// The loss called `name`. `so` continues the sentence that says what the update would do.
    fn loss(&self, change: &ResourceChange, name: String, so: String, workaround: &str) -> Hazard {
        let what = format!("Updating `{}` would {change}, {so}", self.stack.short());
        Hazard::of(change, Error::loss(name, what, format!("{workaround}, or keep a workload in the list")))
    }
}

//! Lists what a change created, in the terms that Terraform imports it by.

mod created;

use stepback_core::Workflows;
use stepback_ec2::Attribute;
use stepback_ledger::Header;
use stepback_model::effect::{Effect, Property};
use stepback_model::ids::ChangeId;
use stepback_model::journal::Journal;
use stepback_model::place::Place;
use stepback_model::report::Outcome;
use stepback_model::vocabulary::Vocabulary;

use crate::client::Client;
use crate::error::Result;

/// Terraform's resource type for each `type` of an effect.
const RESOURCE_TYPES: &[(&str, &str)] = &[
    ("address", "aws_eip"),
    ("compute-environment", "aws_batch_compute_environment"),
    ("internet-gateway", "aws_internet_gateway"),
    ("job-queue", "aws_batch_job_queue"),
    ("nat-gateway", "aws_nat_gateway"),
    ("route-table", "aws_route_table"),
    ("subnet", "aws_subnet"),
    ("vpc", "aws_vpc"),
];

/// What Terraform can take over from a change.
#[derive(Clone, Debug)]
pub enum Imports {
    /// Nothing. The text completes the sentence "The change …", as in "was rolled back".
    Nothing(String),
    /// Resources that the change created, and that the ledger does not know to be gone.
    Found {
        /// What the reader must know, such as which resources have no import.
        comments: Vec<String>,
        /// The resources that can be imported.
        imports: Vec<Import>,
    },
}

/// One resource for an `import` block.
#[derive(Clone, Debug)]
pub struct Import {
    /// Terraform's type, such as `aws_eip`.
    pub resource_type: &'static str,
    /// Any text, from which a name for the resource can be made.
    pub stem: String,
    /// The id that Terraform imports it by.
    pub id: String,
}

impl Client {
    /// Lists what a change created, for Terraform to import. It reads the ledger, and not the account.
    pub async fn imports(&self, id: &ChangeId) -> Result<Imports> {
        let header = &self.existing_header(id).await?;
        if let Some(reason) = why_nothing_stands(header) {
            return Ok(Imports::Nothing(reason));
        }
        let journal = self.ledger.journal(&header.id).await?;
        let effects = created::creations(&self.ledger, header, &journal).await?;
        let imports: Vec<Import> = effects.iter().filter_map(|effect| import(effect, &journal, &self.place)).collect();
        let mut comments: Vec<String> =
            effects.iter().flat_map(|effect| gap(effect, &journal, self.workflows())).collect();
        if imports.is_empty() && comments.is_empty() {
            return Ok(Imports::Nothing("created nothing that still stands".to_owned()));
        }
        if header.outcome == Some(Outcome::Stuck) && !header.abandoned {
            comments.insert(0, "The change is stuck. Abandon it first, or its rollback may delete these.".to_owned());
        }
        let Place { account, region, .. } = &self.place;
        comments.insert(
            0,
            format!("Created by change `{}` ({}) in account {account}, {region}.", header.id, header.workflow),
        );
        Ok(Imports::Found { comments, imports })
    }
}

fn why_nothing_stands(header: &Header) -> Option<String> {
    match (&header.undone_by, &header.undoes) {
        (Some(undo), _) => Some(format!("has been undone, by `{undo}`")),
        (_, Some(subject)) => Some(format!("is the undo of `{subject}`")),
        _ if header.is_active() => Some("has not ended".to_owned()),
        _ => (header.outcome == Some(Outcome::RolledBack)).then(|| "was rolled back".to_owned()),
    }
}

fn resource_type(property: &Property) -> Option<&'static str> {
    RESOURCE_TYPES.iter().find(|(kind, _)| property.resource == *kind).map(|(_, name)| *name)
}

fn association_id<'a>(effect: &Effect, journal: &'a Journal) -> Option<&'a String> {
    let entries = journal.0.values().filter(|entry| entry.effects.iter().any(|own| own.property == effect.property));
    entries.filter_map(|entry| entry.receipt.id.as_ref()).find(|id| id.starts_with("eipassoc-"))
}

fn import(effect: &Effect, journal: &Journal, place: &Place) -> Option<Import> {
    let id = &effect.property.id;
    let named = |resource_type, import_id| Import { resource_type, stem: id.clone(), id: import_id };
    if effect.property.resource == stepback_route53::Resource::Record {
        let hosted_zone = effect.property.attribute.keys.get("hosted_zone")?;
        return Some(named("aws_route53_record", format!("{hosted_zone}_{id}_A")));
    }
    Some(match Attribute::of(&effect.property)? {
        Attribute::Existence => match resource_type(&effect.property)? {
            queue @ "aws_batch_job_queue" => named(queue, place.arn("batch", format!("job-queue/{id}"))),
            other => named(other, id.clone()),
        },
        Attribute::Holder => named("aws_eip_association", association_id(effect, journal)?.clone()),
        Attribute::RouteTable => named("aws_route_table_association", format!("{id}/{}", effect.after.as_ref()?)),
        Attribute::Route { destination } => {
            let route = format!("{id}_{destination}");
            Import { resource_type: "aws_route", stem: route.clone(), id: route }
        }
        _ => return None,
    })
}

/// Gives the comment for a resource that gets no `import` block.
fn gap(effect: &Effect, journal: &Journal, words: &Workflows) -> Vec<String> {
    let id = &effect.property.id;
    match Attribute::of(&effect.property) {
        Some(Attribute::Holder) if association_id(effect, journal).is_none() => vec![
            format!("For an aws_eip_association of `{id}`, look up its id:"),
            format!("  aws ec2 describe-addresses --allocation-ids {id} --query 'Addresses[0].AssociationId'"),
        ],
        _ if effect.property.attribute.is_existence() && resource_type(&effect.property).is_none() => {
            vec![format!("No import is known for {}.", words.describe(&effect.property))]
        }
        _ => Vec::new(),
    }
}

//! EC2 as a [`Service`] that workflows are built on.

use std::collections::BTreeSet;

use stepback_core::{Context, LedgerAccess, Service, Spec, TagSearch, Tagged, Undo, UndoFindings};
use stepback_model::change::Change;
use stepback_model::effect::{Property, RecentWrite};
use stepback_model::error::Result;
use stepback_model::ids::LockKey;
use stepback_model::quota::{self, QuotaTerms};
use stepback_model::tags::Tags;
use stepback_model::vocabulary::Lifetime;

use crate::facts::Facts;
use crate::property::Attribute;
use crate::query::Query;
use crate::quota::Quota;
use crate::read::{addresses, listing, properties, quotas, routing, tagged, targets, vpcs};
use crate::{inspect, undo};

/// The service of the workflows for addresses, routes and networks.
pub struct Ec2;

impl Service for Ec2 {
    const RESOLVE: Spec = Spec::new("Resolve", "Finds the locks that the request needs")
        .needs(&[addresses::PERMISSIONS, targets::PERMISSIONS, routing::SUBNET_PERMISSIONS, listing::VPC_PERMISSIONS])
        .ledger(LedgerAccess::None);
    const INSPECT: Spec = Spec::new("Inspect", "Reads what the plan depends on")
        .needs(&[
            addresses::PERMISSIONS,
            targets::PERMISSIONS,
            routing::SUBNET_PERMISSIONS,
            routing::TABLE_PERMISSIONS,
            routing::HOP_PERMISSIONS,
            stepback_lookup::STACK_PERMISSIONS,
            addresses::REVERSE_DNS_PERMISSIONS,
            quotas::PERMISSIONS,
            listing::VPC_PERMISSIONS,
            listing::CONTENT_PERMISSIONS,
            vpcs::PERMISSIONS,
            vpcs::DNS_PERMISSIONS,
        ])
        .slow();
    const VERIFY: Spec =
        Spec::new("Verify", "Checks that everything written reads back").needs(&[properties::PERMISSIONS]);

    type Query = Query;
    type Facts = Facts;

    async fn resolve(cx: &Context, query: &Query) -> Result<Facts> {
        inspect::resolve(cx, query).await
    }

    fn locks(query: &Query, facts: &Facts) -> BTreeSet<LockKey> {
        query.locks(facts)
    }

    async fn inspect(cx: &Context, change: &Change, query: &Query, recent: &[RecentWrite]) -> Result<Facts> {
        inspect::inspect(cx, change, query, recent).await
    }

    async fn observe(cx: &Context, _: &Query, written: &[&Property]) -> Result<Facts> {
        properties::observe(cx, written).await
    }

    fn dependants(created: &Property, undo: &Undo<'_>, facts: &Facts) -> Vec<String> {
        undo::dependants(created, undo, facts)
    }

    fn check_undo(undo: &Undo<'_>, facts: &Facts) -> UndoFindings {
        undo::check(undo, facts)
    }

    fn phrase(property: &Property) -> Option<String> {
        stepback_route53::phrase(property).or_else(|| Attribute::of(property)?.phrase(&property.id))
    }

    fn goes_with_resource(property: &Property, lifetime: Lifetime) -> bool {
        Attribute::of(property).is_some_and(|attribute| attribute.goes_with_resource(lifetime))
    }

    fn quota_terms(quota: &quota::Quota) -> Option<QuotaTerms> {
        Some(Quota::of(quota)?.terms())
    }
}

impl TagSearch for Ec2 {
    const SEARCH: Spec = Spec::new("FindTagged", "Finds the resources that the request names by their tags")
        .needs(&[tagged::PERMISSIONS])
        .ledger(LedgerAccess::Write)
        .slow();

    async fn with_tags(cx: &Context, types: &[&str], tags: &Tags) -> Result<Vec<Tagged>> {
        tagged::with_tags(cx, types, tags).await
    }

    async fn with_key(cx: &Context, types: &[&str], key: &str) -> Result<Vec<Tagged>> {
        tagged::with_key(cx, types, key).await
    }
}

//! Reads what may depend on the resources that a change set deletes. It reads only the kinds that can be affected.

use stepback_aws::Classify;
use stepback_core::{Context, Permission};
use stepback_ec2::read::{addresses, routing};
use stepback_model::error::Result;

use super::explain::Findings;
use crate::changes::ResourceChange;
use crate::cloudformation;
use crate::hazards::{Import, RecordValue, Surroundings};

pub const IMPORT_PERMISSIONS: Permission = Permission::reads(&["cloudformation:ListImports"]);

pub async fn read(cx: &Context, changes: &[ResourceChange], findings: Findings, region: &str) -> Result<Surroundings> {
    let mut around = Surroundings { owned: findings.owned, ..Surroundings::default() };
    if changes.iter().any(ResourceChange::may_break_routes) {
        around.networks = Box::pin(routing::all_networks(cx)).await?;
    }
    if changes.iter().any(|change| change.resource_type == ResourceChange::ADDRESS && change.deletes()) {
        around.addresses = Box::pin(addresses::all(cx)).await?;
    }
    let named: Vec<&ResourceChange> = changes.iter().filter(|change| change.may_break_records()).collect();
    if !named.is_empty() {
        let leads_there = |target: &str| named.iter().any(|change| change.answers_to(target, region));
        let records = Box::pin(stepback_route53::records_where(cx, leads_there)).await?;
        around.records = records.into_iter().map(|(_, name, target)| RecordValue { name, target }).collect();
    }
    for (export, lists) in findings.exports {
        let pages = cloudformation(cx).list_imports().export_name(&export).into_paginator().items().send();
        let stacks = match pages.try_collect().await.classify() {
            Err(error) if error.code == "ValidationError" && error.message.contains("not imported") => Vec::new(),
            stacks => stacks?,
        };
        around.imports.extend((!stacks.is_empty()).then_some(Import { export, stacks, lists }));
    }
    Ok(around)
}

//! Quotas: how full they are, and what a plan needs of them.

use serde::{Deserialize, Serialize};

/// One of the account's quotas. The service that has it gives it its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quota {
    #[serde(rename = "quota")]
    pub name: String,
    /// Set for a quota that is counted apart for each zone, or for each of some resource.
    #[serde(rename = "in", default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
}

/// How AWS names a quota.
#[derive(Clone, Copy, Debug)]
pub struct QuotaTerms {
    /// What it counts, in the plural.
    pub counts: &'static str,
    /// The service's code in Service Quotas.
    pub service_code: &'static str,
    /// The quota's code in Service Quotas.
    pub quota_code: &'static str,
    /// The code with which a call fails when the quota is full.
    pub error_code: &'static str,
}

/// One quota as read from the account.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    #[serde(flatten)]
    pub quota: Quota,
    /// Absent when it could not be read.
    pub limit: Option<u32>,
    pub used: u32,
    /// For each resource in use that stepback made, the change that made it.
    pub made_by: Vec<String>,
    /// How some of the quota could be freed, as an order that begins a sentence.
    pub way_to_free: Option<String>,
}

impl Usage {
    /// The usage of a quota about which nothing is known.
    pub fn unread(quota: Quota) -> Self {
        Self { quota, limit: None, used: 0, made_by: Vec::new(), way_to_free: None }
    }
}

/// What an open change has said that it will use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    pub change: String,
    #[serde(flatten)]
    pub quota: Quota,
    pub count: u32,
}

/// What a plan needs of one quota.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    #[serde(flatten)]
    pub quota: Quota,
    pub limit: Option<u32>,
    pub used: u32,
    /// Promised to other changes, and not yet part of `used`.
    pub reserved: u32,
    pub need: u32,
}

impl Need {
    pub fn new(usage: &Usage, reservations: &[Reservation], need: u32) -> Self {
        let outstanding = |reservation: &Reservation| {
            let made = usage.made_by.iter().filter(|change| **change == reservation.change).count();
            reservation.count.saturating_sub(u32::try_from(made).unwrap_or(u32::MAX))
        };
        let reserved =
            reservations.iter().filter(|reservation| reservation.quota == usage.quota).map(outstanding).sum();
        Self { quota: usage.quota.clone(), limit: usage.limit, used: usage.used, reserved, need }
    }

    fn wanted(&self) -> u32 {
        self.used + self.reserved + self.need
    }

    pub fn is_short(&self) -> bool {
        self.limit.is_some_and(|limit| self.wanted() > limit)
    }

    /// Says what could be freed, and gives the command that asks AWS for more.
    pub fn remedy(&self, terms: &QuotaTerms, way_to_free: Option<&str>, region: &str) -> String {
        let QuotaTerms { service_code, quota_code, .. } = terms;
        let command = format!(
            "`aws service-quotas request-service-quota-increase --service-code {service_code} --quota-code {quota_code} --desired-value {} --region {region}`",
            self.wanted().max(self.limit.unwrap_or(0).saturating_add(1))
        );
        match way_to_free {
            Some(order) => format!("{order}, or ask for more with {command}"),
            None => format!("Ask for more with {command}"),
        }
    }
}

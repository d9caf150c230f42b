//! The three reads that every service has. [`CloudFormation`] says what they do.

use stepback_core::{Inspect, Resolve, Verify};

use crate::CloudFormation;

pub type ResolveStack = Resolve<CloudFormation>;
pub type InspectStack = Inspect<CloudFormation>;
pub type VerifyStack = Verify<CloudFormation>;

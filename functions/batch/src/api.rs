//! Batch's client, and its documents as they travel.

use std::sync::{Arc, OnceLock};

use aws_sdk_batch::config::interceptors::{
    AfterDeserializationInterceptorContextRef, BeforeTransmitInterceptorContextMut,
};
use aws_sdk_batch::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_batch::error::BoxError;
use serde_json::Value;
use stepback_action::{ArnList, Context, Permission};

/// Batch checks the caller's right to read what an environment names.
pub const DEFINING_PERMISSIONS: Permission = Permission::reads(&[
    "ec2:DescribeImages",
    "ec2:DescribeKeyPairs",
    "ec2:DescribeLaunchTemplateVersions",
    "ec2:DescribeLaunchTemplates",
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeSubnets",
    "ec2:DescribeVpcs",
]);

/// Batch also checks the caller's right to pass an environment's roles.
pub const PASS_ROLES: Permission =
    ArnList { parameter: "PassableRoles", what: "the roles that a change may pass" }.scope().allows(&["iam:PassRole"]);

pub fn batch(cx: &Context) -> aws_sdk_batch::Client {
    cx.client(aws_sdk_batch::Client::new)
}

/// Keeps a reply's JSON. A copy made from that has every field, also those that this SDK does not know.
#[derive(Clone, Debug, Default)]
pub struct RawReply(Arc<OnceLock<Value>>);

impl RawReply {
    pub fn json(&self) -> &Value {
        self.0.get().unwrap_or(&Value::Null)
    }
}

impl Intercept for RawReply {
    fn name(&self) -> &'static str {
        "RawReply"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if context.response().status().is_success() {
            let json = serde_json::from_slice(context.response().body().bytes().unwrap_or_default())?;
            self.0.get_or_init(|| json);
        }
        Ok(())
    }
}

/// Sends this JSON as the call's body.
#[derive(Debug)]
pub struct RawBody(pub Value);

impl Intercept for RawBody {
    fn name(&self) -> &'static str {
        "RawBody"
    }

    fn modify_before_retry_loop(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let (body, request) = (self.0.to_string(), context.request_mut());
        request.headers_mut().insert("content-length", body.len().to_string());
        *request.body_mut() = body.into();
        Ok(())
    }
}

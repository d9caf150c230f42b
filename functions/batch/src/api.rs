//! Batch's client, and access to the JSON that it sends and receives.

use std::sync::{Arc, OnceLock};

use aws_sdk_batch::config::interceptors::{
    AfterDeserializationInterceptorContextRef, BeforeTransmitInterceptorContextMut,
};
use aws_sdk_batch::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_batch::error::BoxError;
use serde_json::Value;
use stepback_core::Context;

pub fn batch(cx: &Context) -> aws_sdk_batch::Client {
    cx.client(aws_sdk_batch::Client::new)
}

/// Keeps a reply's JSON, so that a copy of a resource also gets the fields that this SDK does not know.
#[derive(Clone, Debug, Default)]
pub struct RawReply(Arc<OnceLock<Value>>);

impl RawReply {
    /// The reply's body. It is null until the call has succeeded.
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

//! HTTP requests and replies.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{cbor, xml};

/// An HTTP request, as an SDK sends it.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    pub path: String,
    pub query: String,
    /// The header `X-Amz-Target`.
    pub target: Option<String>,
    pub body: Vec<u8>,
}

/// An HTTP response.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub status: u16,
    pub content_type: &'static str,
    pub body: Vec<u8>,
    /// How long AWS takes to send it, as when it waits for a function.
    pub delay: Duration,
    /// Whether it has the header `X-Amz-Function-Error`.
    pub is_function_error: bool,
}

impl Reply {
    pub fn json(status: u16, body: &Value) -> Self {
        Self { status, content_type: "application/x-amz-json-1.0", body: body.to_string().into(), ..Self::default() }
    }

    pub fn json_error(status: u16, code: &str, message: &str) -> Self {
        Self::json(status, &json!({ "__type": code, "message": message }))
    }

    pub(crate) fn xml(status: u16, root: &str, body: &Value) -> Self {
        Self { status, content_type: "text/xml", body: xml::element(root, body).into(), ..Self::default() }
    }

    pub(crate) fn cbor(status: u16, body: &Value) -> Self {
        Self { status, content_type: "application/cbor", body: cbor::encode(body), ..Self::default() }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

/// An error with which a service refuses a call.
#[derive(Debug)]
pub struct Rejection {
    pub status: u16,
    pub code: String,
    pub message: String,
}

/// The body of a successful reply, or the reason for refusing the call.
pub type Answer<T = Value> = Result<T, Rejection>;

impl Rejection {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self::with_status(400, code, message)
    }

    pub fn with_status(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.to_owned(), message: message.into() }
    }

    pub fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::new("UnsupportedOperation", format!("The sandbox does not simulate {what}."))
    }
}

/// Rejects any field of a JSON request that is not `known`.
pub fn only_fields(body: &Value, known: &[&str]) -> Answer<()> {
    let fields = body.as_object().ok_or_else(|| Rejection::new("SerializationException", "Expected an object."))?;
    let unknown = fields.keys().find(|field| !known.contains(&field.as_str()));
    unknown.map_or(Ok(()), |field| Err(Rejection::unsupported(format!("the parameter {field} in this call"))))
}

pub fn form(encoded: &[u8]) -> BTreeMap<String, String> {
    form_urlencoded::parse(encoded).into_owned().collect()
}

//! What health checks find: the answers of web servers, and the targets of target groups.

use serde::{Deserialize, Serialize};

/// One answer of a web server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpAnswer {
    pub status: u16,
    #[serde(default)]
    pub body: String,
}

/// A target in a target group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub id: String,
    pub port: u16,
    /// As Elastic Load Balancing writes it, such as `healthy`, `unhealthy` or `draining`.
    pub state: String,
}

impl Target {
    pub fn new(id: &str, state: &str) -> Self {
        Self { id: id.to_owned(), port: 80, state: state.to_owned() }
    }
}

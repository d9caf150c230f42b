//! Uploads an answer to its presigned URL. No error and no log line ever holds that URL.

use std::convert::Infallible;

use aws_smithy_runtime::client::orchestrator::operation::Operation;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, OrchestratorError};
use stepback_core::{Context, behavior_version};
use stepback_model::error::{Error, Kind, Result};

/// The presigned URL to which CloudFormation wants its answer sent.
pub struct ResponseUrl {
    url: String,
    /// Where its path begins.
    path: usize,
}

impl ResponseUrl {
    /// Accepts only an address in S3, unless the SDK has been pointed at an emulator.
    pub fn parse(cx: &Context, url: &str) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let host = rest.split_once('/').map_or("", |(host, _)| host);
        let is_plain = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-:".contains(&byte));
        let is_emulated =
            cx.config().endpoint_url().is_some() && matches!(scheme, "http" | "https") && !host.is_empty();
        if is_plain && ((scheme == "https" && is_s3(host)) || is_emulated) {
            Ok(Self { url: url.to_owned(), path: scheme.len() + "://".len() + host.len() })
        } else {
            Err(Error::new(Kind::Failed, "InvalidPayload", "`ResponseURL` is not an address in S3"))
        }
    }

    /// The URL itself, which only the ledger may be given.
    pub fn as_str(&self) -> &str {
        &self.url
    }

    /// Sends an answer. A failure is `OutcomeUnknown`, so it is worth another try.
    pub async fn upload(&self, cx: &Context, body: String) -> Result<()> {
        let (config, (origin, location)) = (cx.config(), self.url.split_at(self.path));
        let mut builder = Operation::builder()
            .service_name("cloudformation")
            .operation_name("Respond")
            .behavior_version(behavior_version());
        builder = builder.endpoint_url(origin).no_auth().no_retry();
        if let Some(timeouts) = config.timeout_config() {
            builder = builder.timeout_config(timeouts.clone());
        }
        if let Some(((client, sleep), clock)) = config.http_client().zip(config.sleep_impl()).zip(config.time_source())
        {
            builder = builder.http_client(client).sleep_impl(sleep).time_source(clock);
        }
        let location = location.to_owned();
        // The URL is signed for an upload without a content type.
        let operation = builder
            .serializer(move |body: String| {
                let mut request = HttpRequest::empty();
                request.set_method("PUT")?;
                request.set_uri(location.as_str())?;
                request.headers_mut().insert("content-length", body.len().to_string());
                *request.body_mut() = body.into();
                Ok(request)
            })
            .deserializer(|response| Ok::<_, OrchestratorError<Infallible>>(response.status().as_u16()))
            .build();
        match operation.invoke(body).await {
            Ok(200..300) => Ok(()),
            Ok(status) => Err(Error::new(
                Kind::OutcomeUnknown,
                format!("Http{status}"),
                format!("S3 rejected the answer with status {status}"),
            )),
            Err(_) => Err(Error::new(Kind::OutcomeUnknown, "NoReply", "S3 did not acknowledge the answer")),
        }
    }
}

/// The domain alone does not tell, because anybody can have a name under `amazonaws.com`, such as a load balancer's.
fn is_s3(host: &str) -> bool {
    let domains = [".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu"];
    let own = domains.iter().find_map(|domain| host.strip_suffix(domain)).unwrap_or_default();
    // The service comes last, or before the region, or before `dualstack` and the region.
    let labels: Vec<&str> = own.rsplit('.').collect();
    matches!(labels[..], ["s3", ..] | [_, "s3", ..] | [_, "dualstack", "s3", ..])
        || labels.first().is_some_and(|last| last.starts_with("s3-"))
}

#[cfg(test)]
mod tests {
    use super::is_s3;

    #[test]
    fn answers_go_to_s3_alone() {
        let buckets = [
            "answers.s3.amazonaws.com",
            "answers.s3-us-west-2.amazonaws.com",
            "answers.s3.cn-north-1.amazonaws.com.cn",
        ];
        assert!(buckets.into_iter().all(is_s3));
        let others = ["shop-1.us-east-1.elb.amazonaws.com", "s3-shop-1.us-east-1.elb.amazonaws.com", "s3.example.com"];
        assert!(!others.into_iter().any(is_s3));
    }
}

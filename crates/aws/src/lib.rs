//! Turns the AWS SDK's errors into stepback's, keeping AWS's own code and message.

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use stepback_model::error::{Error, Kind, Result};

pub trait Classify<T> {
    /// Gives an error the kind that its code usually means. Callers correct it where their call differs.
    fn classify(self) -> Result<T>;
}

impl<T, E: ProvideErrorMetadata + std::error::Error + 'static> Classify<T> for Result<T, SdkError<E, HttpResponse>> {
    fn classify(self) -> Result<T> {
        self.map_err(|error| match &error {
            // The call has succeeded, so a write must not count as failed.
            SdkError::ServiceError(answer)
                if answer.raw().status().is_success() && present(answer.err().code()).is_none() =>
            {
                Error::new(
                    Kind::OutcomeUnknown,
                    "UnreadableReply",
                    format!("AWS's reply cannot be read: {}", causes(&error)),
                )
            }
            SdkError::ServiceError(answer) => {
                let status = answer.raw().status().as_u16();
                let code = present(answer.err().code()).map_or_else(|| format!("Http{status}"), str::to_owned);
                let message = present(answer.err().message())
                    .map_or_else(|| format!("AWS answered with status {status}"), str::to_owned);
                Error::new(kind_of(&code, status), code, message)
            }
            SdkError::ConstructionFailure(_) => Error::new(Kind::Failed, "InvalidCall", causes(&error)),
            _ => Error::new(Kind::OutcomeUnknown, "NoReply", format!("AWS did not answer: {}", causes(&error))),
        })
    }
}

/// Emulators, and some of AWS's replies, write an empty string for an absent value.
pub fn present(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.is_empty())
}

/// Turns the error with this code into `None`.
pub fn unless_code<T>(result: Result<T>, code: &str) -> Result<Option<T>> {
    match result {
        Err(error) if error.code == code => Ok(None),
        result => result.map(Some),
    }
}

fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut texts: Vec<String> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    texts.dedup();
    texts.join(": ")
}

fn kind_of(code: &str, status: u16) -> Kind {
    match code {
        "RequestLimitExceeded"
        | "Throttling"
        | "ThrottlingException"
        | "TooManyRequestsException"
        | "ProvisionedThroughputExceededException" => Kind::Throttled,
        "PriorRequestNotComplete"
        | "ConcurrentTagAccess"
        | "TransactionConflictException"
        | "TransactionInProgressException" => Kind::Busy,
        "UnauthorizedOperation"
        | "AccessDenied"
        | "AccessDeniedException"
        | "AuthFailure"
        | "ExpiredToken"
        | "ExpiredTokenException"
        | "RequestExpired"
        | "InvalidClientTokenId"
        | "UnrecognizedClientException"
        | "SignatureDoesNotMatch" => Kind::Denied,
        _ if status == 429 => Kind::Throttled,
        _ if status >= 500 => Kind::OutcomeUnknown,
        _ if code.ends_with("LimitExceeded") => Kind::QuotaExceeded,
        _ if code.ends_with("NotFound") => Kind::NotFound,
        _ => Kind::Failed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn throttling_is_neither_a_quota_nor_an_unknown_outcome() {
        assert_eq!(kind_of("RequestLimitExceeded", 503), Kind::Throttled);
        assert_eq!(kind_of("AddressLimitExceeded", 400), Kind::QuotaExceeded);
        assert_eq!(kind_of("InternalError", 500), Kind::OutcomeUnknown);
    }

    #[test]
    fn not_found_is_recognised_with_and_without_its_dot() {
        assert_eq!(kind_of("InvalidAllocationID.NotFound", 400), Kind::NotFound);
        assert_eq!(kind_of("NatGatewayNotFound", 400), Kind::NotFound);
    }
}

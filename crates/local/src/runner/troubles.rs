//! What the sandbox's faults do to the calls that Step Functions itself makes.

use stepback_engine::Thrown;
use stepback_sandbox::Trouble;

/// The service that is called.
#[derive(Clone, Copy)]
pub enum Callee {
    Lambda,
    StepFunctions,
}

/// Makes the call unless the trouble keeps it from being made, and fails as Step Functions would report it.
pub async fn under<T>(
    trouble: Option<Trouble>,
    callee: Callee,
    call: impl Future<Output = Result<T, Thrown>>,
) -> Result<T, Thrown> {
    let (service, throttled, failed) = match callee {
        Callee::Lambda => ("Lambda", "TooManyRequestsException", "ServiceException"),
        Callee::StepFunctions => ("StepFunctions", "ThrottlingException", "ServiceException"),
    };
    let (name, message) = match trouble {
        None | Some(Trouble::Quota | Trouble::FailLater) => return call.await,
        Some(Trouble::Deny) => ("AccessDeniedException", "The call was denied"),
        Some(Trouble::Throttle) => (throttled, "Rate exceeded"),
        Some(Trouble::Error) => (failed, "An internal error has occurred"),
        Some(Trouble::LoseReply) => {
            drop(call.await);
            ("SdkClientException", "Connection reset by peer")
        }
    };
    Err(Thrown::new(format!("{service}.{name}"), message))
}

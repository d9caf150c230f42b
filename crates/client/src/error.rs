//! Why a call ends without a result.

/// The result of a call to this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call ended without a result.
///
/// A change that is refused, rolled back or stuck is not an error: it has a result, which gives that outcome.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// What a program can match on.
    pub kind: ErrorKind,
    /// What happened, in one sentence.
    pub message: String,
    /// What caused it, such as AWS's own error.
    pub details: Vec<String>,
    /// What an operator can do about it.
    pub hint: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The arguments or settings are wrong.
    Usage,
    /// The state of the account or the installation does not allow the call. Nothing was changed.
    Refused,
    /// The ledger has no change with that id.
    NoSuchChange,
    /// The ledger or the workflow's state machine is not installed.
    NotInstalled,
    /// The change has stopped to wait for approval. Only the sandbox returns this, where other engines wait.
    AwaitingApproval,
    /// Anything else, as when AWS cannot be reached.
    Failed,
}

impl Error {
    /// An error of kind [`ErrorKind::Failed`].
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, message: message.into(), details: Vec::new(), hint: hint.into() }
    }

    /// An error of kind [`ErrorKind::Usage`].
    pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(message, hint).of_kind(ErrorKind::Usage)
    }

    /// An error of kind [`ErrorKind::Refused`].
    pub fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(message, hint).of_kind(ErrorKind::Refused)
    }

    /// Adds a cause to [`details`](Self::details).
    #[must_use]
    pub fn detail(mut self, detail: impl ToString) -> Self {
        self.details.push(detail.to_string());
        self
    }

    pub(crate) fn of_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }
}

impl From<stepback_model::error::Error> for Error {
    fn from(error: stepback_model::error::Error) -> Self {
        Self::new(error.to_string(), error.hint)
    }
}

/// Makes one error of all that is wrong with a request.
impl From<Vec<stepback_model::error::Error>> for Error {
    fn from(problems: Vec<stepback_model::error::Error>) -> Self {
        let hint = problems.first().map_or("", |problem| &problem.hint);
        problems
            .iter()
            .map(|problem| &problem.message)
            .fold(Self::usage("The request is not valid", hint), Self::detail)
    }
}

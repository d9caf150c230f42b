//! Why a command ends without a result.

use stepback_model::error::Error;
use stepback_model::report::Outcome;

/// An exit status.
pub type Status = u8;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    message: String,
    details: Vec<String>,
    hint: String,
}

impl Failure {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { status: 1, message: message.into(), details: Vec::new(), hint: hint.into() }
    }

    pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { status: Outcome::Invalid.exit_status(), ..Self::new(message, hint) }
    }

    pub fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { status: Outcome::Refused.exit_status(), ..Self::new(message, hint) }
    }

    #[must_use]
    pub fn detail(mut self, detail: impl ToString) -> Self {
        self.details.push(detail.to_string());
        self
    }

    pub fn on_one_line(&self) -> String {
        format!("{}. {}", self.message, self.hint)
    }

    pub fn lines(&self) -> Vec<String> {
        let details = self.details.iter().map(|detail| format!("  {detail}"));
        [format!("error: {}", self.message)]
            .into_iter()
            .chain(details)
            .chain([String::new(), format!("hint: {}", self.hint)])
            .collect()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(error.to_string(), error.hint)
    }
}

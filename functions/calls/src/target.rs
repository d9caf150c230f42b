//! What a step calls, as a request names it.

use std::fmt;

use serde::{Deserialize, Serialize};
use stepback_model::error::{Error, Result};
use stepback_model::ids::is_word;
use stepback_model::request::{FieldType, Format, OneOf, format};
use stepback_model::text_id;

text_id!(
    /// A Lambda function's name, partial ARN or ARN, perhaps with a version or an alias.
    FunctionName
);
text_id!(
    /// A state machine's name or ARN, perhaps with a version or an alias.
    MachineName
);
text_id!(
    /// An Automation document's name or ARN, perhaps with a version.
    DocumentName
);

/// What a step or its undo calls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Function(FunctionName),
    StateMachine(MachineName),
    Automation(DocumentName),
}

/// The parts of a target's name. The region and the account are absent where the name leaves them out.
struct Parts<'a> {
    region: Option<&'a str>,
    account: Option<&'a str>,
    name: &'a str,
    qualifier: Option<&'a str>,
}

/// A target in full. Every rule and every call uses this, so no other way to write a name gets round a rule.
pub struct Address {
    /// The ARN, without the qualifier.
    pub arn: String,
    /// Empty for a document of AWS's own.
    pub account: String,
    pub name: String,
    /// A version or an alias.
    pub qualifier: Option<String>,
}

impl Address {
    pub fn qualified_arn(&self) -> String {
        self.qualifier.as_ref().map_or_else(|| self.arn.clone(), |qualifier| format!("{}:{qualifier}", self.arn))
    }
}

impl Target {
    /// The fields `function`, `state_machine` and `automation`, of which a request has one.
    pub fn fields() -> OneOf<Self> {
        let function = "A Lambda function, by its name or ARN. `NAME:ALIAS` picks a version or an alias.";
        let machine = "A Standard state machine, by its name or ARN.";
        let automation = "A Systems Manager Automation document, by its name or ARN. `NAME:3` picks a version.";
        OneOf::new("function: take-snapshot")
            .field("function", FunctionName::format().map(Self::Function), function)
            .field("state_machine", MachineName::format().map(Self::StateMachine), machine)
            .field("automation", DocumentName::format().map(Self::Automation), automation)
    }

    /// Its name alone, without the rest of an ARN and without a qualifier.
    pub fn name(&self) -> &str {
        self.parts().map_or(self.written(), |parts| parts.name)
    }

    /// What it is, in a word or two.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Function(_) => "function",
            Self::StateMachine(_) => "state machine",
            Self::Automation(_) => "Automation",
        }
    }

    pub fn written(&self) -> &str {
        match self {
            Self::Function(name) => name.as_str(),
            Self::StateMachine(name) => name.as_str(),
            Self::Automation(name) => name.as_str(),
        }
    }

    fn parts(&self) -> Option<Parts<'_>> {
        let pieces: Vec<&str> = self.written().split(':').collect();
        let (region, account, name, rest) = match (self, &pieces[..]) {
            (Self::Function(_), ["arn", _, "lambda", region, account, "function", name, rest @ ..])
            | (Self::StateMachine(_), ["arn", _, "states", region, account, "stateMachine", name, rest @ ..]) => {
                (Some(*region), Some(*account), *name, rest)
            }
            (Self::Automation(_), ["arn", _, "ssm", region, account, path, rest @ ..]) => {
                let account = Some(*account).filter(|account| !account.is_empty());
                (Some(*region), account, path.strip_prefix("document/")?, rest)
            }
            (Self::Function(_), [account, "function", name, rest @ ..]) => (None, Some(*account), *name, rest),
            (Self::Function(_), ["function", name, rest @ ..]) | (_, [name, rest @ ..]) => (None, None, *name, rest),
            (_, []) => return None,
        };
        let is_account = |text: &str| text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_qualifier = |text: &&str| is_word(text.strip_prefix('$').unwrap_or(text), 128);
        let is_valid = is_word(name, 128)
            && region.is_none_or(|region| is_word(region, 40))
            && account.is_none_or(is_account)
            && rest.len() <= 1
            && rest.iter().all(is_qualifier);
        is_valid.then(|| Parts { region, account, name, qualifier: rest.first().copied() })
    }

    /// Completes its name with the change's own account and region. It fails for a target that is out of reach.
    pub fn address(&self, own_account: &str, region: &str) -> Result<Address> {
        let parts = self.parts().ok_or_else(|| {
            Error::conflict("BadTarget", format!("No {} can be named `{}`", self.kind(), self.written()))
                .hint("Write its name or its ARN")
        })?;
        let (service, resource) = match self {
            Self::Function(_) => ("lambda", "function:"),
            Self::StateMachine(_) => ("states", "stateMachine:"),
            Self::Automation(_) => ("ssm", "document/"),
        };
        let is_of_aws = matches!(self, Self::Automation(_))
            && ["AWS", "Amazon"].iter().any(|reserved| parts.name.starts_with(reserved));
        let account = parts.account.unwrap_or(if is_of_aws { "" } else { own_account });
        let elsewhere = |what: &str| {
            let error = Error::conflict(ELSEWHERE, format!("The {self} is in another {what}"));
            Err(error.hint("Run the request there, or call a function here that reaches it"))
        };
        if parts.region.is_some_and(|named| named != region) {
            return elsewhere("region");
        } else if matches!(self, Self::StateMachine(_)) && account != own_account {
            return elsewhere("account");
        }
        Ok(Address {
            arn: format!("arn:{}:{service}:{region}:{account}:{resource}{}", partition_of(region), parts.name),
            account: account.to_owned(),
            name: parts.name.to_owned(),
            qualifier: parts.qualifier.map(str::to_owned),
        })
    }
}

/// The code of the refusal of a target in another region or account.
pub const ELSEWHERE: &str = "TargetElsewhere";

pub fn partition_of(region: &str) -> &'static str {
    const BY_REGION: [(&str, &str); 7] = [
        ("cn-", "aws-cn"),
        ("us-gov-", "aws-us-gov"),
        ("eusc-", "aws-eusc"),
        ("us-iso-", "aws-iso"),
        ("us-isob-", "aws-iso-b"),
        ("eu-isoe-", "aws-iso-e"),
        ("us-isof-", "aws-iso-f"),
    ];
    BY_REGION.iter().find(|(start, _)| region.starts_with(start)).map_or("aws", |(_, partition)| partition)
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.kind(), self.written())
    }
}

fn name_format<N: for<'a> From<&'a str> + 'static>(target: fn(N) -> Target) -> Format<N> {
    format::text(move |text| match target(text.into()).parts() {
        Some(_) => Ok(text.into()),
        None => Err("write its name or its ARN".into()),
    })
}

impl FieldType for FunctionName {
    fn format() -> Format<Self> {
        name_format(Target::Function)
    }
}

impl FieldType for MachineName {
    fn format() -> Format<Self> {
        name_format(Target::StateMachine)
    }
}

impl FieldType for DocumentName {
    fn format() -> Format<Self> {
        name_format(Target::Automation)
    }
}

//! What an installation needs to know about a function.

use std::collections::BTreeSet;

use stepback_model::time::Seconds;

use crate::permission::{ArnList, Permission, Resources, Scope};

/// What a function may do in the installation's ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LedgerAccess {
    None,
    Read,
    Write,
}

/// A function's name, time-out and permissions. Its role allows what is declared here, and nothing else.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// Unique in an installation, in PascalCase.
    pub name: &'static str,
    /// One sentence without its full stop, such as "Deletes a subnet".
    pub summary: &'static str,
    /// How long one call may run.
    pub timeout: Seconds,
    /// The one IAM action with which it alters the account.
    pub writes: Option<&'static str>,
    /// Where that action is allowed.
    pub write_scopes: &'static [Scope],
    /// Its other permissions, apart from those on the ledger.
    pub needs: &'static [Permission],
    /// Its permissions on the ledger.
    pub ledger: LedgerAccess,
    /// The installer's lists that its code reads.
    pub lists: &'static [ArnList],
}

impl Spec {
    /// No function sends a write later than this, so recovery waits this long.
    pub const LONGEST_TIMEOUT: Seconds = Seconds(60);
    /// Ends the name of a function's [read-only copy](crate::Function::read_only).
    pub const READ_ONLY: &'static str = "ReadOnly";

    /// A function that may read the ledger, and do nothing else.
    pub const fn new(name: &'static str, summary: &'static str) -> Self {
        Self {
            name,
            summary,
            timeout: Seconds(30),
            writes: None,
            write_scopes: &[],
            needs: &[],
            ledger: LedgerAccess::Read,
            lists: &[],
        }
    }

    /// Allows its one kind of write. Every write is entered in the journal, so it may also write to the ledger.
    pub const fn writes(self, action: &'static str, scopes: &'static [Scope]) -> Self {
        Self { writes: Some(action), write_scopes: scopes, ledger: LedgerAccess::Write, ..self }
    }

    /// Allows its reads, and whatever else AWS checks when it writes.
    pub const fn needs(self, needs: &'static [Permission]) -> Self {
        Self { needs, ..self }
    }

    /// Sets its permissions on the ledger.
    pub const fn ledger(self, ledger: LedgerAccess) -> Self {
        Self { ledger, ..self }
    }

    /// Gives it the longest time-out.
    pub const fn slow(self) -> Self {
        Self { timeout: Self::LONGEST_TIMEOUT, ..self }
    }

    /// Gives it all the time that Lambda allows, to wait for the reply of a slow write. It must send that write within
    /// [`Self::LONGEST_TIMEOUT`], and enter in the journal beforehand how long the write may go on.
    pub const fn awaiting_reply(self) -> Self {
        Self { timeout: Seconds::minutes(15), ..self }
    }

    /// Lets its code ask what these lists hold, with [`Settings::is_listed`](crate::Settings::is_listed).
    pub const fn knowing(self, lists: &'static [ArnList]) -> Self {
        Self { lists, ..self }
    }

    /// Every IAM action that it may use, once for each scope in which it may.
    pub fn grants(&self) -> Vec<(&'static str, Scope)> {
        let ledger = Scope::new(Resources::Ledger).allows(match self.ledger {
            LedgerAccess::None => &[],
            LedgerAccess::Read => &["dynamodb:GetItem", "dynamodb:Query"],
            LedgerAccess::Write => &["dynamodb:GetItem", "dynamodb:Query", "dynamodb:PutItem", "dynamodb:DeleteItem"],
        });
        let writes = self.writes.iter().flat_map(|action| self.write_scopes.iter().map(|scope| (*action, *scope)));
        let others = self.needs.iter().chain([&ledger]);
        writes.chain(others.flat_map(|need| need.actions.iter().map(|action| (*action, need.scope)))).collect()
    }

    /// Every IAM action that it may use.
    pub fn permissions(&self) -> BTreeSet<&'static str> {
        self.grants().into_iter().map(|(action, _)| action).collect()
    }

    /// The name by which a state machine's definition refers to it, as `${…}`. Deployment substitutes its real name.
    pub fn placeholder(&self) -> String {
        format!("{}Function", self.name)
    }
}

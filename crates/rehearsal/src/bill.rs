//! What AWS would charge for an execution's state transitions and invocations.

use stepback_engine::Event;

/// List prices in US East: of a Standard state machine, and of Lambda's requests.
const USD_PER_TRANSITION: f64 = 0.025 / 1000.0;
const USD_PER_INVOCATION: f64 = 0.20 / 1_000_000.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Bill {
    pub transitions: usize,
    pub invocations: usize,
}

impl Bill {
    /// Step Functions bills each state entered and each retry, and the start and the end.
    pub fn of(histories: impl IntoIterator<Item = impl AsRef<[Event]>>) -> Self {
        let mut bill = Self::default();
        for history in histories {
            bill.transitions += 2;
            for Event { kind, details, .. } in history.as_ref() {
                let is_task = *kind == "TaskScheduled";
                bill.transitions +=
                    usize::from(is_task || (kind.ends_with("StateEntered") && *kind != "TaskStateEntered"));
                bill.invocations += usize::from(is_task && details["resourceType"] == "lambda");
            }
        }
        bill
    }

    pub fn usd(self) -> f64 {
        let usd = self.transitions as f64 * USD_PER_TRANSITION + self.invocations as f64 * USD_PER_INVOCATION;
        (usd * 1e7).round() / 1e7
    }
}

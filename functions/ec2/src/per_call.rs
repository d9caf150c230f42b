//! One action for each of the calls that an op can turn into, so that each role may make only one of them.

/// Declares actions that all run the functions `look` and `send` of the file that uses this macro.
/// They differ only in their [`Spec`](stepback_core::Spec).
macro_rules! action_per_call {
    ($op:ty => $call:ty { $($(#[$doc:meta])* $name:ident = $spec:expr;)+ }) => {$(
        $(#[$doc])*
        pub struct $name;

        impl stepback_core::Write for $name {
            const SPEC: Spec = $spec;
            type Op = $op;
            type Call = $call;

            async fn look(attempt: &Attempt<'_>, op: &$op) -> Result<Look<$call>> {
                look(attempt, op).await
            }

            async fn send(attempt: &Attempt<'_>, op: &$op, call: $call, _: &mut stepback_core::Written) -> Result<()> {
                send(attempt, op, call).await
            }
        }
    )+};
}

pub(crate) use action_per_call;

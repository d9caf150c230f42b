//! What a client tells its observer while a call is under way.

mod install;

pub use install::InstallEvent;

/// Something that has happened during a call.
#[derive(Clone, Debug)]
pub enum Event {
    /// An execution has got further.
    Progress(String),
    /// An installation has got further.
    Install(InstallEvent),
    /// Something went wrong that does not fail the call.
    Warning(String),
}

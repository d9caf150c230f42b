//! Pages that stand by themselves: no script, and nothing to fetch.

pub mod change;
pub mod markup;
pub mod page;
pub mod rehearsal;
mod timeline;

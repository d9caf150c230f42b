//! Pages that stand by themselves: no script, and nothing to fetch.

pub mod change;
pub mod markup;
pub mod page;
mod timeline;

//! Finds out who owns a resource, where its own service does not say.

mod installation;
mod stacks;

pub use installation::made_here;
pub use stacks::{STACK_PERMISSIONS, stack_owning, stacks_owning};

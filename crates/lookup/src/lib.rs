//! Finds out who owns a resource and who relies on it, where its own service does not say.

mod installation;
mod stacks;
mod subnet_users;

pub use installation::made_here;
pub use stacks::{STACK_PERMISSIONS, stack_owning, stacks_owning};
pub use subnet_users::{SUBNET_USER_PERMISSIONS, subnet_users, subnet_users_page};

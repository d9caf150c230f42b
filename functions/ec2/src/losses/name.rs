//! The names by which a request accepts a loss in EC2.

use std::fmt::Display;

/// A public IP stops answering. With a subnet's id, it stands for all of that subnet's.
pub fn address(ip: impl Display) -> String {
    format!("address:{ip}")
}

/// A subnet no longer reaches a destination.
pub fn route(subnet: impl Display, destination: &str) -> String {
    format!("route:{subnet}:{destination}")
}

/// A subnet's traffic is no longer inspected.
pub fn firewall(subnet: impl Display) -> String {
    format!("firewall:{subnet}")
}

//! One binary for all of the sandbox's tests.

#![cfg(test)]

mod addresses;
mod alarms;
mod aws;
mod change_sets;
mod cloudformation;
mod custom_resources;
mod dns;
mod networks;
mod records;
mod routing;
mod stacks;
mod strictness;
mod subnet_users;
mod tagging;

//! One binary for all of the sandbox's tests.

#![cfg(test)]

mod alarms;
mod aws;
mod change_sets;
mod cloudformation;
mod custom_resources;
mod networks;
mod records;
mod stacks;
mod strictness;

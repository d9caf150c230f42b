//! The CloudFormation functions: they update a shared stack, and serve `Custom::StepbackEnvironment`.

mod await_stack;
mod change_set;
mod events;
mod explain;
mod inspect;
mod preview;
mod read;
mod resource;
mod surroundings;
mod update_stack;

pub use await_stack::AwaitStack;
pub use change_set::{Described, describe as describe_change_set};
pub use inspect::{InspectStack, ResolveStack, VerifyStack};
pub use preview::{DiscardPreview, PreviewStack};
pub use read::{Stack, stack as describe_stack};
pub use resource::{AnswerResource, EnvironmentResource};
use stepback_action::{Context, Function};
pub use update_stack::UpdateStack;

pub const FUNCTIONS: &[Function] = &[
    Function::of::<ResolveStack>(),
    Function::of::<InspectStack>(),
    Function::of::<PreviewStack>(),
    Function::of::<DiscardPreview>(),
    Function::of::<UpdateStack>(),
    Function::of::<AwaitStack>(),
    Function::of::<VerifyStack>(),
    Function::of::<EnvironmentResource>(),
    Function::of::<AnswerResource>(),
];

fn cloudformation(cx: &Context) -> aws_sdk_cloudformation::Client {
    cx.client(aws_sdk_cloudformation::Client::new)
}

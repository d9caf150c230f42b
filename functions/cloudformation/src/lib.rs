//! The CloudFormation functions: they update a shared stack, and serve `Custom::StepbackEnvironment`.

mod await_stack;
mod change_set;
mod events;
mod inspect;
mod read;
mod resource;
mod update_stack;

pub use await_stack::AwaitStack;
pub use inspect::{DiscardPreview, InspectStack, PreviewStack, ResolveStack, VerifyStack};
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

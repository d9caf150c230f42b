//! Checks that all of a change's writes to EC2, or all of its undos, read back together.

use stepback_action::{Action, ChangeInput, Context, Progress, Spec, verify};
use stepback_model::error::Result;

use crate::read::slots;

pub struct Verify;

impl Action for Verify {
    const SPEC: Spec = Spec::new("Verify", "Checks that everything written reads back").needs(&[slots::PERMISSIONS]);
    type Input = ChangeInput;
    type Output = Progress;

    async fn run(cx: &Context, input: ChangeInput) -> Result<Progress> {
        verify(cx, &input.change, async |written| slots::observe(cx, written).await).await
    }
}

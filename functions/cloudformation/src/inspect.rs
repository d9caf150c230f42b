//! Reads a shared stack before a change, for its lock and its plan, and after it.

use std::collections::BTreeSet;

use aws_sdk_cloudformation::types::TemplateStage;
use stepback_action::{Action, ChangeInput, Context, LedgerAccess, Progress, Spec, verify};
use stepback_aws::unless_code;
use stepback_ledger::NO_TABLE;
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::facts::Facts;
use stepback_model::ids::{LockKey, StackName};
use stepback_model::op::Op;
use stepback_model::planner::lock_keys;
use stepback_model::request::Goal;
use stepback_model::stack::{Claims, Output, Parameters, Reckoning, StackFacts};

use crate::read::{self, Stack};

pub struct ResolveStack;
pub struct InspectStack;
pub struct VerifyStack;

fn name_of(change: &Change) -> Result<&StackName> {
    change.request.goal.stack().ok_or_else(|| Error::new(Kind::Failed, "InvalidPayload", "The request names no stack"))
}

fn bare_facts(stack: &Stack) -> StackFacts {
    StackFacts {
        id: stack.id.clone(),
        status: stack.status.clone(),
        has_role: stack.has_role,
        parameters: stack.parameters.clone(),
        outputs: Default::default(),
        version: None,
        has_language_extensions: false,
        reckoning: Reckoning::default(),
        preview: None,
        change_sets: Vec::new(),
        harms: Vec::new(),
        offered_role: stack.outputs.get("CFNExecutionRoleARN").cloned(),
    }
}

impl Action for ResolveStack {
    const SPEC: Spec = Spec::new("ResolveStack", "Names the lock that the request needs").ledger(LedgerAccess::None);
    type Input = ChangeInput;
    type Output = BTreeSet<LockKey>;

    async fn run(_: &Context, input: ChangeInput) -> Result<Self::Output> {
        Ok(lock_keys(&input.change.request.goal, &Facts::default()))
    }
}

impl Action for VerifyStack {
    const SPEC: Spec =
        Spec::new("VerifyStack", "Checks that the workload's entries read back").needs(&[read::PERMISSIONS]);
    type Input = ChangeInput;
    type Output = Progress;

    async fn run(cx: &Context, ChangeInput { change }: ChangeInput) -> Result<Progress> {
        verify(cx, &change, async |_| {
            Ok(Facts { stack: read::stack(cx, name_of(&change)?).await?.as_ref().map(bare_facts), ..Facts::default() })
        })
        .await
    }
}

/// Waits out any operation in progress, but not beyond the change's deadline.
pub async fn settled(cx: &Context, change: &Change) -> Result<Option<Stack>> {
    if !change.plan_only() {
        cx.ledger.fence(change).await?.check_may_go_on(cx.now())?;
    }
    let stack = read::stack(cx, name_of(change)?).await?;
    stack.iter().try_for_each(Stack::check_settled).map(|()| stack)
}

impl Action for InspectStack {
    const SPEC: Spec = Spec::new("InspectStack", "Waits for the stack to settle, and reads it afresh")
        .needs(&[read::PERMISSIONS, read::TEMPLATE_PERMISSIONS]);
    type Input = ChangeInput;
    type Output = Facts;

    async fn run(cx: &Context, ChangeInput { change }: ChangeInput) -> Result<Facts> {
        let Some(stack) = settled(cx, &change).await? else { return Ok(Facts::default()) };
        let (goal, outline) = (&change.request.goal, read::outline(cx, &stack.id, TemplateStage::Original).await?);
        let claims = unless_code(cx.ledger.claims(stack.id.as_str()).await, NO_TABLE)?.unwrap_or_default();
        let (uses, outputs) =
            if let Goal::EnvJoin(join) = goal { (&join.uses[..], &join.outputs[..]) } else { (&[][..], &[][..]) };
        let mut facts = bare_facts(&stack);
        // The others are none of stepback's business, and stay out of the execution's history.
        facts
            .parameters
            .0
            .retain(|name, _| Parameters::is_list(name) || uses.contains(name) || claims.parameters().contains(name));
        let output = |name: &String| Output {
            value: stack.outputs.get(name).cloned(),
            is_declared: outline.declares_output(name),
            depends_on: outline.behind_output(name),
        };
        facts.outputs = outputs.iter().map(|name| (name.clone(), output(name))).collect();
        (facts.version, facts.has_language_extensions) =
            (outline.version(), outline.has_transform("AWS::LanguageExtensions"));
        facts.reckoning = match &change.undoes {
            Some(_) => reckon_undo(cx, &change, &claims, &stack).await?,
            None => claims.reckon(goal, &facts.parameters),
        };
        if goal.keeps_entries_on_loss() {
            facts.keep_claimed_lists();
        }
        (facts.reckoning.update.stack, facts.reckoning.update.version) = (stack.id.to_string(), facts.version.clone());
        Ok(Facts { stack: Some(facts), ..Facts::default() })
    }
}

async fn reckon_undo(cx: &Context, change: &Change, claims: &Claims, stack: &Stack) -> Result<Reckoning> {
    let plan = cx.ledger.plan(change.subject()).await?;
    let undo = plan
        .steps
        .iter()
        .flat_map(|step| &step.undo)
        .find_map(|undo| if let Op::UpdateStack(op) = &undo.op { Some(op) } else { None });
    Ok(undo
        .zip(plan.claims.as_ref())
        .map(|(op, update)| claims.reckon_undo(update, stack.parameters.lacking(&op.edit)))
        .unwrap_or_default())
}

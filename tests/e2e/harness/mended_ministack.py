"""Runs ministack, in its own environment, with the faults mended that keep stepback from working there."""

import re
from typing import Any

from ministack import app
from ministack.services import cloudformation, stepfunctions
from ministack.services.cloudformation import changesets, engine, handlers

Fields = dict[str, list[str]]


def remember_service_roles() -> None:
    """It drops `RoleARN`, which AWS keeps for the stack's life."""
    actions, roles = cloudformation._ACTION_HANDLERS, {}
    create, describe = actions["CreateStack"], actions["DescribeStacks"]

    def create_stack(fields: Fields) -> Any:
        roles[fields["StackName"][0].encode()] = fields.get("RoleARN", [""])[0].encode()
        return create(fields)

    def with_role(name: re.Match[bytes]) -> bytes:
        return name[0] + (b"<RoleARN>%s</RoleARN>" % roles[name[1]] if roles.get(name[1]) else b"")

    def describe_stacks(fields: Fields) -> Any:
        status, headers, body = describe(fields)
        return status, headers, re.sub(rb"<StackName>(.*?)</StackName>", with_role, body)

    actions.update(CreateStack=create_stack, DescribeStacks=describe_stacks)


def find_change_sets_by_stack_id() -> None:
    """It finds them only by the stack's name, while AWS takes "the name or ID (ARN)"."""
    find = changesets._find_change_set

    def find_change_set(name: str, stack: str = "") -> Any:
        return find(name, (handlers._resolve_stack(stack) or {}).get("StackName", stack))

    changesets._find_change_set = find_change_set


def heed_conditions_in_change_sets() -> None:
    """Its change sets miss a resource that comes or goes with a condition, although its updates do not."""
    resolve = changesets._resolve_props_for_diff

    def resolve_existing(template: Any, parameters: Any, *stack: str) -> Any:
        holds = engine._evaluate_conditions(template, parameters)
        resources = resolve(template, parameters, *stack).get("Resources", {})
        return {"Resources": {name: one for name, one in resources.items() if holds.get(one.get("Condition"), True)}}

    changesets._resolve_props_for_diff = resolve_existing


def evaluate_task_timeouts() -> None:
    """It takes `TimeoutSeconds` for a number, while AWS also takes a JSONata expression."""
    execute = stepfunctions._execute_task

    def execute_task(state: Any, given: Any, execution: Any, context: Any) -> Any:
        if isinstance(timeout := state.get("TimeoutSeconds"), str):
            state = {**state, "TimeoutSeconds": stepfunctions._apply_jsonata_template(timeout, given, context)}
        return execute(state, given, execution, context)

    stepfunctions._execute_task = execute_task


if __name__ == "__main__":
    remember_service_roles()
    find_change_sets_by_stack_id()
    heed_conditions_in_change_sets()
    evaluate_task_timeouts()
    app.main()

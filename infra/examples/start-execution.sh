#!/usr/bin/env bash
# Runs a request with nothing but the AWS CLI: starts the execution, waits, prints the result
# document, and exits as `stepback run` does.
set -euo pipefail

fail() {
  echo "$2" >&2
  exit "$1"
}

[[ $# -eq 2 ]] || fail 2 "usage: ${0##*/} STATE_MACHINE_ARN REQUEST.json"
machine=$1
[[ $machine =~ ^arn:[a-z-]+:states:([a-z0-9-]+):[0-9]{12}:stateMachine: ]] || fail 2 "Not a state machine's ARN: $machine"
region=${BASH_REMATCH[1]}
request=$(cat -- "$2") || exit 2
caller=$(aws sts get-caller-identity --region "$region" --query Arn --output json) || exit 1

sfn() {
  aws stepfunctions "$@" --region "$region" --output text
}

# A new execution may not be visible at once, and one failed read is no reason to stop waiting.
describe() {
  for _ in 1 2 3 4 5; do
    sfn describe-execution --execution-arn "$execution" --query "$1" && return
    sleep 2
  done
  fail 1 "Cannot read $execution. The change may still be running."
}

errors=$(mktemp)
trap 'rm -f "$errors"' EXIT

# With a name, the AWS CLI's own retry of a lost reply cannot start a second execution.
name=cli-$(date -u +%Y%m%d-%H%M%S)-$RANDOM$RANDOM
if ! execution=$(sfn start-execution --state-machine-arn "$machine" --name "$name" \
  --input="{\"trigger\": $caller, \"request\": $request}" --query executionArn 2>"$errors"); then
  grep -q InvalidExecutionInput "$errors" && fail 2 "$2 is not JSON: $(<"$errors")"
  fail 1 "$(<"$errors")"
fi
echo "Started $execution" >&2

while status=$(describe status) || exit; [[ $status == RUNNING ]]; do
  sleep 5
done

if [[ $status == SUCCEEDED ]]; then
  describe output
  exit 0
fi

error=$(describe error)
case $status:$error in
  FAILED:InvalidRequest) code=2 ;;
  FAILED:Refused) code=3 ;;
  FAILED:RolledBack) code=4 ;;
  FAILED:Stuck) code=5 ;;
  *) fail 1 "The execution ended $status ($error) without a result. Recovery ends its change: see \`stepback list\`." ;;
esac
describe cause
exit "$code"

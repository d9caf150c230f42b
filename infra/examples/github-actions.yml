# Plans request.yaml, waits for the reviewers of the `production` environment, then runs that plan.
# Copy this to .github/workflows/. docs/pipelines.md lists the repository variables that it reads.
name: stepback

on:
  push:
    branches: [main]
    paths: [request.yaml]
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

concurrency:
  group: stepback
  cancel-in-progress: false

defaults:
  run:
    shell: bash

env:
  PREFIX: stepback
  REQUEST: request.yaml

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      digest: ${{ steps.plan.outputs.digest }}
    steps:
      - &checkout
        uses: actions/checkout@v6
        with:
          persist-credentials: false

      - &install
        name: Install stepback
        env:
          GH_TOKEN: ${{ github.token }}
          REPOSITORY: ${{ vars.STEPBACK_REPOSITORY }}
          VERSION: ${{ vars.STEPBACK_VERSION }}
          SHA256: ${{ vars.STEPBACK_SHA256 }}
        run: |
          cd "$RUNNER_TEMP"
          name=stepback-$VERSION-x86_64-unknown-linux-musl
          gh release download "v$VERSION" --repo "$REPOSITORY" --pattern "$name.tar.gz"
          sha256sum --check <<<"$SHA256  $name.tar.gz"
          tar -xzf "$name.tar.gz"
          echo "$PWD/$name" >>"$GITHUB_PATH"

      - &credentials
        uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.STEPBACK_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}

      - name: Plan
        id: plan
        run: |
          stepback plan "$REQUEST" --prefix "$PREFIX" --json >"$RUNNER_TEMP/result.json"
          jq -r 'select(.plan.steps[0]) | "digest=\(.plan_digest)"' "$RUNNER_TEMP/result.json" >>"$GITHUB_OUTPUT"

      # Names, tags and error messages come from the account. Each becomes one line of an indented
      # code block, which Markdown and HTML inside it cannot end.
      - &summary
        name: Summarise
        if: ${{ !cancelled() }}
        run: |
          [[ -s $RUNNER_TEMP/result.json ]] || exit 0
          jq -r '
            def fault: "\(.code): \(.message) (\(.hint))";
            def effects($verb): .[$verb][] | "\($verb): \(.type) \(.id), \(.attribute): \(.before // "none") -> \(.after // "none")";
            "### stepback: \(.outcome)\n",
            (
              "change: \(.id // empty)",
              "account: \(.account // empty) \(.region)",
              "plan: \(.plan_digest // empty)",
              (.plan.steps[]? | "step: \(.summary)\(if .irreversible then " (irreversible)" else "" end)"),
              (.cause // empty | "cause: \(.step): \(fault)"),
              (.reasons[1:][] | "also: \(fault)"),
              (.undo_errors[] | "undo failed: \(.step): \(fault)"),
              "warning: \(.warnings[])",
              effects("created", "changed", "deleted", "left"),
              (.counts // {} | to_entries[] | "\(.key): \(.value) in all"),
              "next: \(.next_command // empty)"
              | "    " + gsub("[[:cntrl:]]"; " ")
            )
          ' "$RUNNER_TEMP/result.json" >>"$GITHUB_STEP_SUMMARY"

  run:
    needs: plan
    # A plan without steps needs no review.
    if: needs.plan.outputs.digest != ''
    runs-on: ubuntu-24.04
    environment: production
    steps:
      - *checkout
      - *install
      - *credentials
      - name: Run the plan
        env:
          DIGEST: ${{ needs.plan.outputs.digest }}
        run: stepback run "$REQUEST" --prefix "$PREFIX" --expect-plan "$DIGEST" --yes --json >"$RUNNER_TEMP/result.json"
      - *summary

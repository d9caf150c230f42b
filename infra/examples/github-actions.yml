# Comments the plan of request.yaml on each pull request, and runs exactly that plan when it is merged.
# Copy this to .github/workflows/stepback.yml. docs/pipelines.md lists the repository variables that it reads.
name: stepback

on:
  pull_request:
    branches: [main]
    paths: [request.yaml]
  push:
    branches: [main]
    paths: [request.yaml]

permissions: {}

defaults:
  run:
    shell: bash

env:
  STEPBACK_PREFIX: stepback
  REQUEST: request.yaml
  GH_REPO: ${{ github.repository }}

jobs:
  plan:
    # GitHub gives a pull request from a fork no OIDC token.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    # The last comment must be the plan of the last commit.
    concurrency:
      group: stepback-plan-${{ github.event.number }}
      cancel-in-progress: true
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

      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.STEPBACK_PLAN_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}

      - name: Plan
        run: stepback plan "$REQUEST" --out "$RUNNER_TEMP/plan.json" --format markdown >"$RUNNER_TEMP/comment.md"

      # Each attempt keeps its own plan, so one that is refused leaves nothing to run.
      - uses: actions/upload-artifact@v6
        with:
          name: stepback-plan-${{ github.run_attempt }}
          path: ${{ runner.temp }}/plan.json
          if-no-files-found: error

      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL: ${{ github.event.number }}
        run: &comment |
          cd "$RUNNER_TEMP"
          [[ -s comment.md ]] || echo "### stepback has no result. The job's log says why" >comment.md
          printf '\n[The job](%s)\n' "$GITHUB_SERVER_URL/$GH_REPO/actions/runs/$GITHUB_RUN_ID" >>comment.md
          cat comment.md >>"$GITHUB_STEP_SUMMARY"
          gh pr comment "$PULL" --body-file comment.md

  run:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    environment: production
    permissions:
      actions: read
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - *checkout
      - *install

      - name: Fetch the reviewed plan
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cd "$RUNNER_TEMP"
          gh api "repos/$GH_REPO/commits/$GITHUB_SHA/pulls" >pulls.json
          jq -e 'map(select(.merge_commit_sha == env.GITHUB_SHA))[0]' pulls.json >pull.json ||
            { echo "::error::No pull request was merged as this commit, so no plan was reviewed"; exit 1; }
          echo "PULL=$(jq .number pull.json)" >>"$GITHUB_ENV"
          gh run list --workflow "$GITHUB_WORKFLOW" --event pull_request --commit "$(jq -r .head.sha pull.json)" \
            --limit 1 --json databaseId,attempt >runs.json
          jq -e '.[0]' runs.json >run.json || { echo "::error::The pull request's last commit has no plan"; exit 1; }
          gh run download "$(jq .databaseId run.json)" --name "stepback-plan-$(jq .attempt run.json)"

      - uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.STEPBACK_RUN_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}

      # With the merged request beside the plan, a plan that was made for another request is refused too.
      - name: Run the plan
        run: |
          stepback run "$REQUEST" --plan "$RUNNER_TEMP/plan.json" --id "pr-$PULL-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" \
            --reason "$GITHUB_SERVER_URL/$GH_REPO/pull/$PULL" --yes --format markdown >"$RUNNER_TEMP/comment.md"

      - name: Comment
        if: ${{ !cancelled() && env.PULL != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: *comment

# A tag such as v1.2.3 publishes the CLI for each platform, with the functions and the template.
#
# Compiling aws-sdk-ec2 takes about 9 GB of memory. The Linux runners of a public repository have
# 16 GB; those of a private one have 8 GB, and need replacing with larger ones.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  # Keeps the other large SDK crates from compiling beside aws-sdk-ec2 all at once.
  CARGO_BUILD_JOBS: 2

jobs:
  artifacts:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install Rust and cargo-lambda
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal \
            --target aarch64-unknown-linux-gnu,x86_64-unknown-linux-gnu
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install cargo-lambda==1.9.2
          echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"
      - name: Check that the tag is the version
        run: |
          version=$(cargo metadata --locked --no-deps --format-version 1 | jq -r '.packages[] | select(.name == "stepback").version')
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "The tag is $GITHUB_REF_NAME, but Cargo.toml has version $version" >&2
            exit 1
          fi
      - run: scripts/build-functions
      - uses: actions/upload-artifact@v6
        with:
          name: artifacts
          path: target/artifacts
          if-no-files-found: error

  archive:
    needs: artifacts
    strategy:
      matrix:
        include:
          # Static, so that they run on any distribution, Amazon Linux included.
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          # Cross-compiled: the Intel runner has 14 GB, the arm64 one only 7.
          - { target: aarch64-apple-darwin, runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --locked --release --package stepback --target "$TARGET"
      - uses: actions/download-artifact@v7
        with:
          name: artifacts
          path: target/artifacts
      - name: Pack
        run: |
          name=stepback-${GITHUB_REF_NAME#v}-$TARGET
          mkdir "$name"
          cp -R "target/$TARGET/release/stepback" target/artifacts LICENSE-APACHE LICENSE-MIT README.md "$name"
          COPYFILE_DISABLE=1 tar -czf "$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v6
        with:
          name: archive-${{ matrix.target }}
          path: stepback-*.tar.gz
          if-no-files-found: error

  try:
    needs: archive
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: archive-${{ matrix.target }}
      - name: Unpack and run
        run: |
          tar -xzf stepback-*.tar.gz --strip-components 1
          [[ $(./stepback --version) == *"$(cat artifacts/VERSION)"* ]] || exit 1
          ls artifacts/stepback.template.json artifacts/parts/shared.template.json artifacts/functions/{arm64,x86_64}/*.zip

  publish:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: archive-*
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          sha256sum stepback-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes --prerelease="$PRERELEASE" \
            stepback-*.tar.gz SHA256SUMS

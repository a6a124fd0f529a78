name: Release
on:
  push:
    tags: ["v*"]
  schedule:
    - cron: "43 3 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  install:
    runs-on: ubuntu-latest
    # The binary needs a glibc as new as the one that it is built with, so that is an old one: 2.35.
    container: buildpack-deps:jammy
    timeout-minutes: 45
    steps:
      - name: Install Rust
        run: |
          curl --proto '=https' --silent --show-error --fail https://sh.rustup.rs | sh -s -- -y --profile minimal
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
          git config --global --add safe.directory '*'
      - uses: actions/checkout@v5
        with:
          # Cargo cannot fetch from a shallow clone.
          fetch-depth: 0
      - run: ci/test-install.sh archive
      - uses: actions/upload-artifact@v4
        with:
          name: archive
          path: archive

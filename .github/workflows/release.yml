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
    # The binary needs a glibc as new as this one's, so it is not the latest.
    runs-on: ubuntu-22.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          # Cargo cannot fetch from a shallow clone.
          fetch-depth: 0
      - run: ci/test-install.sh archive
      - uses: actions/upload-artifact@v4
        with:
          name: archive
          path: archive

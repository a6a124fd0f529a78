name: Nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      update:
        description: Make these results the baseline
        type: boolean
permissions:
  contents: read
jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      # Every shard gets the whole baseline, so a scenario may move to any of them.
      - if: ${{ !inputs.update }}
        uses: actions/cache/restore@v4
        with:
          path: target/baseline
          key: baseline-all-
          restore-keys: baseline-all-
      - uses: ./ci/gate
        with:
          config: ci/nightly.toml
          reports: target/nightly
          update: ${{ inputs.update }}
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          artifact: shard-${{ matrix.shard }}
      - if: ${{ always() && inputs.update }}
        uses: actions/upload-artifact@v4
        with:
          name: baseline-${{ matrix.shard }}
          path: target/baseline
          overwrite: true
  baseline:
    needs: shard
    if: ${{ !cancelled() && inputs.update }}
    runs-on: ubuntu-latest
    steps:
      # A scenario that failed to run keeps its old baseline.
      - uses: actions/cache/restore@v4
        with:
          path: target/baseline
          key: baseline-all-
          restore-keys: baseline-all-
      - uses: actions/download-artifact@v5
        with:
          path: target/baseline
          pattern: baseline-*
          merge-multiple: true
      # A cache cannot be replaced, so a run that is tried again needs a key of its own.
      - uses: actions/cache/save@v4
        with:
          path: target/baseline
          key: baseline-all-${{ github.run_id }}-${{ github.run_attempt }}
  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: shards
          pattern: shard-*
      - run: >
          cargo run --locked -- report shards/*/gate.json --markdown summary.md --html report.html
          --junit junit.xml --csv compare.csv
      - run: cat summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: nightly
          path: |
            report.html
            junit.xml
            compare.csv
          overwrite: true
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install nightly --profile minimal
      - run: ci/fuzz.sh 400
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: fuzz
          path: fuzz/artifacts
          overwrite: true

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
      - uses: actions/cache/restore@v4
        with:
          path: baseline
          key: baseline-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: baseline-${{ matrix.shard }}-
      - run: rustup toolchain install nightly --profile minimal
      - run: ci/nightly.sh -m 120 -o reports -b baseline -s ${{ matrix.shard }}/${{ strategy.job-total }} ${{ inputs.update && '-u' || '' }}
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: baseline
          key: baseline-${{ matrix.shard }}-${{ github.run_id }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: |
            reports
            !reports/report.md
            !reports/report.html
            !reports/compare.csv
            !reports/soak.xml
  merge:
    needs: shard
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: reports
          pattern: shard-*
          merge-multiple: true
      - run: ci/nightly-merge.sh reports
      - run: cat reports/report.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: nightly
          path: reports

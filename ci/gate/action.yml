name: unheap gate
description: Holds each scenario of unheap.toml to its baseline and its budgets, and keeps the reports.
inputs:
  config:
    description: The file of scenarios
    default: unheap.toml
  reports:
    description: The folder that this file names as `reports`, from the workspace
    default: unheap-reports
  update:
    description: Whether to make this run the baseline
    default: "false"
  shard:
    description: The share of the scenarios to run, such as 2/4
    default: 1/1
  artifact:
    description: The name under which the reports are uploaded
    default: unheap-reports
runs:
  using: composite
  steps:
    - name: Install unheap, unless it is on the PATH
      shell: bash
      run: command -v unheap || cargo install --locked --path "$GITHUB_ACTION_PATH/../../harness/cli"
    - name: Run the gate
      shell: bash
      env:
        CONFIG: ${{ inputs.config }}
        REPORTS: ${{ inputs.reports }}
        SHARD: ${{ inputs.shard }}
        UPDATE: ${{ inputs.update == 'true' && '--update' || '' }}
      run: |
        rm -f "$REPORTS"/{summary.md,junit.xml,report.html,gate.json}
        unheap gate --config="$CONFIG" --shard="$SHARD" ${UPDATE:+"$UPDATE"}
    - name: Show the summary
      if: always()
      shell: bash
      env:
        REPORTS: ${{ inputs.reports }}
      run: if [ -f "$REPORTS/summary.md" ]; then cat "$REPORTS/summary.md" >>"$GITHUB_STEP_SUMMARY"; fi
    - name: Upload the reports
      if: always()
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.reports }}
        overwrite: true

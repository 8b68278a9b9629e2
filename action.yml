name: tfstage
description: Run tfstage, for Terraform root modules that create a cluster and deploy into it

inputs:
  args:
    description: >-
      The command and its options, such as `plan -out=tfplan`. Quotes work as in a shell, but nothing is
      expanded or executed. Leave it empty to only put tfstage on PATH.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  binary:
    description: The engine, such as terraform or tofu. Install it in an earlier step.
    default: ""

outputs:
  exit-code:
    description: 0 or 1, or 2 where `plan -detailed-exitcode` found changes. That 2 does not fail the step.
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false

    - id: install
      shell: bash
      env:
        ACTION_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # With update-environment: false this Python may not find its own library.
        export LD_LIBRARY_PATH="${ACTION_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        # The version of the action decides the folder, so a job installs each version once.
        home="$RUNNER_TEMP/tfstage-$(cksum <<<"$GITHUB_ACTION_PATH" | cut -d ' ' -f 1)"
        if [ ! -e "$home/bin/tfstage" ]; then
          "$ACTION_PYTHON" -m venv "$home/venv"
          "$home/venv/bin/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
          mkdir -p "$home/bin"
          cp "$GITHUB_ACTION_PATH/action/python.sh" "$home"
          printf '#!/usr/bin/env bash\nexec bash %q %q %q %q "$@"\n' "$home/python.sh" \
            "${ACTION_PYTHON%/bin/*}/lib" "$home/venv/bin/python" "$home/venv/bin/tfstage" >"$home/bin/tfstage"
          chmod +x "$home/bin/tfstage"
        fi
        echo "$home/bin" >>"$GITHUB_PATH"

    - id: run
      if: inputs.args != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_PYTHON: ${{ steps.python.outputs.python-path }}
        ACTION_ARGS: ${{ inputs.args }}
        ACTION_BINARY: ${{ inputs.binary }}
      # A cancel signals only the step's first process.
      run: |
        exec bash "$GITHUB_ACTION_PATH/action/python.sh" "${ACTION_PYTHON%/bin/*}/lib" "$ACTION_PYTHON" \
          "$GITHUB_ACTION_PATH/action/run.py"

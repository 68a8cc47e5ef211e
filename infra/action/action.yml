name: mtjudge gate
description: Hold a sweep's models against the base of a pull request, or against accepted results.

inputs:
  sweep:
    description: The sweep file.
    default: sweep.yaml
  flags:
    description: More flags for `mtjudge gate`, split at spaces, such as `--budget 5`.
    default: ""
  source:
    description: What pip installs, as `git+URL@REF`. By default, this Action's repository and ref.
    default: ""
  accept:
    description: A model whose cached results to accept before the gate runs.
    default: ""
  name:
    description: Tells apart two jobs that gate the same sweep. Each gets its own cache and comment.
    default: ""

# Every value reaches a script through `env`, so that none can be read as shell code.
runs:
  using: composite
  steps:
    - name: Name the cache and the comment
      id: names
      shell: bash
      env:
        GATE_SWEEP: ${{ inputs.sweep }}
        GATE_NAME: ${{ inputs.name }}
      run: |
        id="mtjudge-$(printf '%s\n' "$GATE_SWEEP" "$GATE_NAME" | git hash-object --stdin | cut -c-12)"
        mkdir -p "$RUNNER_TEMP/$id"
        {
          echo "id=$id"
          echo "key=$id-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          echo "cached=$RUNNER_TEMP/$id"
          echo "attached=$(mktemp -d "$RUNNER_TEMP/attached.XXXXXX")"
        } >>"$GITHUB_OUTPUT"

    - name: Find the base
      id: base
      shell: bash
      env:
        GATE_SWEEP: ${{ inputs.sweep }}
        GATE_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        GATE_HEAD: ${{ github.event.pull_request.head.sha }}
      run: |
        if [[ $GITHUB_EVENT_NAME == pull_request_target ]]; then
          echo "::error::Use pull_request. Under pull_request_target, the gate would either compare" \
            "the base with itself, or run a stranger's code with your keys."
          exit 2
        fi
        [[ $GATE_BASE ]] || exit 0
        cd -- "$(dirname -- "$GATE_SWEEP")"
        # The checkout is usually a trial merge, whose first parent can be newer than the event's base.
        read -r first second <<<"$(git cat-file commit HEAD | sed -n '/^$/q; s/^parent //p' | xargs)"
        [[ $second && $second == "$GATE_HEAD" ]] && GATE_BASE=$first
        git cat-file -e "$GATE_BASE" 2>/dev/null || git fetch --quiet --depth=1 origin "$GATE_BASE"
        echo "commit=$GATE_BASE" >>"$GITHUB_OUTPUT"

    - name: Install mtjudge
      id: install
      shell: bash
      env:
        GATE_SOURCE: ${{ inputs.source }}
        GATE_REPOSITORY: ${{ github.action_repository }}
        GATE_REF: ${{ github.action_ref }}
      run: |
        own="git+$GITHUB_SERVER_URL/$GATE_REPOSITORY@$GATE_REF"
        # An Action that is used by its path has no repository.
        [[ $GATE_REPOSITORY ]] || own="$GITHUB_ACTION_PATH/../.."
        python -m pip install --quiet --disable-pip-version-check -- "${GATE_SOURCE:-$own}"

    # A cache cannot be replaced, so each attempt saves a new one, and the next restores the latest.
    - name: Restore the database
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.names.outputs.cached }}
        key: ${{ steps.names.outputs.key }}
        restore-keys: ${{ steps.names.outputs.id }}-

    - name: Run the gate
      id: gate
      shell: bash
      env:
        MTJUDGE_DB: ${{ steps.names.outputs.cached }}/results.duckdb
        GATE_ATTACHED: ${{ steps.names.outputs.attached }}
        GATE_BASE: ${{ steps.base.outputs.commit }}
        GATE_SWEEP: ${{ inputs.sweep }}
        GATE_FLAGS: ${{ inputs.flags }}
        GATE_ACCEPT: ${{ inputs.accept }}
      run: |
        # The runner would obey a line of a model's text that starts with two colons.
        resume=$(python -c 'import secrets; print(secrets.token_hex())')
        echo "::stop-commands::$resume"
        trap 'echo "status=$?" >>"$GITHUB_OUTPUT"; echo "::$resume::"' EXIT
        if [[ $GATE_ACCEPT ]]; then
          mtjudge accept --by "$GITHUB_ACTOR" --note "In run $GITHUB_RUN_ID." -- "$GATE_ACCEPT"
        fi
        read -ra flags <<<"${GATE_FLAGS//$'\n'/ }"
        mtjudge gate "${flags[@]}" ${GATE_BASE:+--base-ref "$GATE_BASE"} \
          --comment "$GATE_ATTACHED/comment.md" --junit "$GATE_ATTACHED/junit.xml" -- "$GATE_SWEEP" 2>&1

    - name: Save the database, whatever the verdict
      if: always() && steps.gate.outputs.status
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.names.outputs.cached }}
        key: ${{ steps.names.outputs.key }}

    - name: Write the report
      id: report
      if: ${{ !cancelled() && steps.gate.outputs.status }}
      continue-on-error: true
      shell: bash
      env:
        MTJUDGE_DB: ${{ steps.names.outputs.cached }}/results.duckdb
        GATE_ATTACHED: ${{ steps.names.outputs.attached }}
      run: |
        if [[ -f $GATE_ATTACHED/comment.md ]]; then
          mtjudge report --output "$GATE_ATTACHED/report.html"
        fi

    - name: Attach the report and the JUnit file
      id: attach
      if: ${{ !cancelled() && steps.gate.outputs.status }}
      continue-on-error: true
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.names.outputs.key }}
        path: ${{ steps.names.outputs.attached }}
        if-no-files-found: ignore

    # This runs after any failure, so that an earlier push's pass is not left standing.
    - name: Write the summary and the comment
      if: ${{ !cancelled() }}
      shell: bash
      env:
        GATE_ID: ${{ steps.names.outputs.id }}
        GATE_ATTACHED: ${{ steps.names.outputs.attached }}
        GATE_STATUS: ${{ steps.gate.outputs.status }}
        GATE_ARTIFACT: ${{ steps.attach.outputs.artifact-url }}
        GATE_TOKEN: ${{ github.token }}
      run: python "$GITHUB_ACTION_PATH/publish.py"

# Save this as .github/workflows/gate.yml, and put the repository that holds mtjudge for OWNER/mtjudge.
name: Gate
on: pull_request
permissions:
  contents: read
  pull-requests: write
# A push waits for the one before it, and so finds that one's results in the cache.
concurrency: gate-${{ github.ref }}
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      # Install here whatever your own bot imports.
      - uses: OWNER/mtjudge/infra/action@main
        with:
          sweep: sweep.yaml
          flags: --budget 5
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

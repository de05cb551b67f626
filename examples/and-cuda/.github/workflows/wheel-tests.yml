# Builds the wheel once, and tests it in one job for each Python and extra. To use it, put it in the .github/workflows
# of your repository, and change the working directory and the path of updater.sh.
name: Wheel tests

# Not on pull requests: their code would run on your own GPU hosts.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash
    working-directory: examples/and-cuda

jobs:
  build:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run build --wheel
      - run: bash ../../updater.sh wheelhouse wheelhouse --wheel dist/*.whl
      - id: plan
        run: |
          matrix=$(bash ../../updater.sh matrix dist/*.whl)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: |
            examples/and-cuda/dist
            examples/and-cuda/wheelhouse

  test:
    needs: build
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.build.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v5
        with:
          name: wheels
          path: examples/and-cuda
      - name: Test
        env:
          ARGS: ${{ matrix.args }}
        run: |
          read -ra args <<< "$ARGS"
          bash ../../updater.sh wheel test dist/*.whl "${args[@]}" \
            --wheelhouse wheelhouse --junit report.xml --format github
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report ${{ matrix.name }}
          path: examples/and-cuda/report.xml

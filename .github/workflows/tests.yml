name: tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - if: runner.os != 'Windows'
        run: python3 -m venv .venv && .venv/bin/pip install ".[dev]" && .venv/bin/python -m pytest
      - if: runner.os == 'Windows'
        shell: cmd
        run: python -m venv .venv && .venv\Scripts\pip install ".[dev]" && .venv\Scripts\python -m pytest

  lowest-versions:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: pip install uv && python -m venv .venv
      - run: uv pip install --resolution lowest-direct -r pyproject.toml --extra cluster --extra live --extra train
      - name: Add the project and the test tools, which keeps those versions
        run: uv pip install ".[dev]"
      - run: .venv/bin/python -m pytest

  # ONNX Runtime and h5py have no build for Python 3.15 yet. Until they do, this job warns and tests nothing.
  newest-python:
    name: Python 3.15, once the libraries have builds
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - id: builds
        run: |
          if pip install --dry-run --no-deps --only-binary :all: h5py onnxruntime; then
            echo "exist=true" >> "$GITHUB_OUTPUT"
          else
            echo "::warning::No test ran on Python 3.15, because h5py or ONNX Runtime has no build for it."
          fi
      - if: steps.builds.outputs.exist
        run: python -m venv .venv && .venv/bin/pip install ".[dev]" && .venv/bin/python -m pytest

name: Test

on: [push, pull_request]

permissions:
  contents: read

env:
  DVC_NO_ANALYTICS: "1"

jobs:
  linux:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the tests of upgrades run the earlier releases
      - run: git config --global --add safe.directory "$PWD" && .ci/run

  others:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python run.py
      - run: python run.py jobs

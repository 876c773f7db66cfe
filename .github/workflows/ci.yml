name: Test and bundle

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  checks:
    name: Tests, lint, types and the installed wheel
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # pip installs from this clone
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run

  tests:
    name: Tests on ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.13" }
          - { os: macos-15, python: "3.12" }
          - { os: macos-15-intel, python: "3.12" }
          - { os: windows-2025, python: "3.11" }
          - { os: windows-2025, python: "3.13" }
    defaults:
      run:
        shell: bash
        working-directory: José & co
    steps:
      - uses: actions/checkout@v5
        with:
          path: José & co # as a student's folder may be called
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: .ci/system-packages
      - if: runner.os == 'Windows' # off screen, Qt finds no fonts by itself
        run: echo 'QT_QPA_FONTDIR=C:/Windows/Fonts' >>"$GITHUB_ENV"
      - run: python run.py test

  lowest:
    name: The lowest versions, and wheels for every system
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/system-packages
      - run: pip install uv
      - run: .ci/check-wheels
      - run: .ci/check-lowest

  bundle:
    name: Bundle for ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # A bundle runs on the system that built it and on later ones, so these are old.
        os: [ubuntu-22.04, macos-14, macos-15-intel, windows-2022]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - if: runner.os == 'Linux'
        run: .ci/system-packages debootstrap debian-archive-keyring
      - run: pip install --prefer-binary '.[bundle]'
      - run: python scripts/build_bundle.py
      - name: Use it on a Debian with no Python and no network
        if: runner.os == 'Linux'
        run: sudo .ci/check-bundle-bare "$(command -v python)" dist/Fieldlab-*.tar.gz
      - name: Use it with an empty home
        if: runner.os != 'Linux'
        run: python .ci/check_bundle.py dist/Fieldlab${{ runner.os == 'macOS' && '.app' || '' }}
      - uses: actions/upload-artifact@v4
        with:
          name: Fieldlab-${{ runner.os }}-${{ runner.arch }}
          path: dist/Fieldlab-*
          compression-level: 0
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        if: always() && runner.os == 'Linux'
        with:
          name: screenshots
          path: dist/screenshots

# A tag such as v0.1.0 drafts a release with the sdist and all wheels. A manual run only builds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run
      - run: scripts/build-wheels
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test -f "dist/shiftmatch-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist/*.tar.gz

  wheels:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: sdist
      - name: Fetch OpenMP, which Apple's compiler lacks
        if: runner.os == 'macOS'
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-root-path: ${{ runner.temp }}/micromamba
          environment-name: openmp
          create-args: --channel conda-forge llvm-openmp=22
          init-shell: none
      - name: Build and test the wheels, from the sdist
        shell: bash
        env:
          OPENMP_PREFIX: ${{ runner.temp }}/micromamba/envs/openmp
        run: pipx run --spec 'cibuildwheel~=3.2' cibuildwheel --output-dir wheelhouse ./*.tar.gz
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl

  release:
    if: github.ref_type == 'tag'
    needs: wheels
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}

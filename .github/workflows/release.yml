# A tag such as v0.1.0 drafts a release with a wheel and an archive for each platform. Started by hand, it only builds.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: linux_amd64 }
          - { runner: ubuntu-24.04-arm, platform: linux_arm64 }
          - { runner: macos-15-intel, platform: darwin_amd64 }
          - { runner: macos-15, platform: darwin_arm64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          # On Linux it builds in a container, for glibc 2.28 and later.
          manylinux: "2_28"
      - name: Try the wheel's binary, and pack it
        env:
          PLATFORM: ${{ matrix.platform }}
        run: |
          unzip -j dist/*.whl '*/scripts/oxisol' -d bin
          .ci/check-binary bin
          if [[ $GITHUB_REF_TYPE == tag ]]; then
            diff <(echo "${GITHUB_REF_NAME#v}") <(bin/oxisol version -json | jq --raw-output .oxisol_version)
          fi
          tar -czf "oxisol_$PLATFORM.tar.gz" LICENSE-APACHE LICENSE-MIT -C bin oxisol
          cp dist/*.whl .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: |
            oxisol_*.tar.gz
            oxisol-*.whl

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release, with its section of the changelog
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk -v version="${GITHUB_REF_NAME#v}" '/^## / { on = $2 == version; next } on' CHANGELOG.md >notes.md
          test -s notes.md
          (cd dist && sha256sum oxisol* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file notes.md dist/*

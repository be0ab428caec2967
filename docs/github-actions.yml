# Copy to .github/workflows/networks.yml. It expects nnbuild as a submodule in tools/nnbuild,
# and your specs in networks/.
name: networks
on: [push, pull_request]
jobs:
  prove:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install ./tools/nnbuild
      - run: nnbuild check networks/ --jobs 2 --junit networks.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: networks
          path: networks.xml

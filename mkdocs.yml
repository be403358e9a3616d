# Zensical builds the manual from this file.
site_name: hastings
use_directory_urls: false
theme:
  font: false
  palette: {primary: deep orange}
  features: [navigation.sections]
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences]
nav:
  - Start:
      - index.md
      - from-emcee.md
      - from-dynesty.md
      - from-bilby.md
      - from-lmfit.md
      - verdict.md
      - explorer.md
  - Guides:
      - parameters.md
      - evidence.md
      - hamiltonian.md
      - permutations.md
      - unknown-size.md
      - moves.md
      - auditing.md
      - exact-chains.md
      - physics.md
      - long-runs.md
      - refits.md
      - method.md
  - Look up:
      - reference.md
      - results.md
      - compiling.md
      - gradients.md
      - command-line.md
      - format.md
      - benchmarks.md
      - architecture.md

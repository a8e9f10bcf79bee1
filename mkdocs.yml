site_name: noisefit
site_description: Honest confidence intervals and tests from privatised data
theme:
  name: mkdocs
  highlightjs: false  # it would be fetched from another site
validation:
  omitted_files: warn
  anchors: warn

nav:
  - Home: index.md
  - Walk-throughs:
      - Publish a release: steward.md
      - Analyse a release: analyst.md
      - Run a survey: survey.md
      - Choose ε and bounds: rehearsal.md
  - Reference:
      - The plan: plan.md
      - Python and the command line: api.md
      - Files and frames: files.md
      - Distributions: families.md
      - Tables and quantiles: tables.md
      - Synthetic data: synthesis.md
      - Randomized response: randomized-response.md
      - The ledger: ledger.md
      - Spark: spark.md
      - The release file: release-format.md
  - Background:
      - The method: method.md
      - The privacy guarantee: privacy.md
      - Speed: speed.md
      - Other tools: comparison.md
      - Architecture: architecture.md

# mkdocs build --strict -f .mkdocs.yml
site_name: polars_clfeval
site_description: Classifier evaluation as a Polars namespace.
use_directory_urls: false # So that the built site can be read from disk.

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Start:
      - getting-started.md
      - from-scikit-learn.md
  - Evaluate:
      - metrics.md
      - labels.md
      - thresholds.md
      - calibration.md
      - many-classes.md
      - intervals.md
      - fairness.md
      - slices.md
  - Run and share:
      - logs.md
      - charts.md
      - command.md
  - Reference:
      - reference.md
      - reference-metrics.md
      - tally-format.md
      - speed.md
      - limits.md
  - Project:
      - architecture.md
      - changelog.md

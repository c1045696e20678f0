# `make docs` builds the manual in site/. Its search needs a web server, such as `zensical serve`.
site_name: Covaria
use_directory_urls: false
theme:
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
plugins: [search]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
nav:
  - Install and start: index.md
  - Guide:
      - provenance.md
      - app.md
      - samples.md
      - standards.md
      - cleaning.md
      - transforms.md
      - report.md
      - studies.md
      - groups.md
      - unmix.md
      - compare.md
      - plan.md
      - lines.md
      - python.md
  - Reference:
      - options.md
      - api.md
      - commands.md
      - input.md
      - migrating.md
      - large-data.md
      - model-format.md
      - architecture.md
  - Methods:
      - default.md
      - default-in-numpy.md
      - methods.md
      - methods-data.md
      - methods-jobs.md
      - speed.md
      - bibliography.md

site_name: humanprior
site_description: Turn a classifier's outputs into probabilities that match how people label.
strict: true
use_directory_urls: false  # so that the pages also open straight from the disk
hooks: [docs/hooks.py]
extra_css: [site.css]
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false  # the site asks no other host for anything
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
  - pymdownx.escapeall  # generated tables escape signs as GitHub does
  - toc: {permalink: true, toc_depth: 3}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Overview: index.md
  - tutorial.md
  - Guide: [methods.md, files.md, labelling.md, judges.md, shipping.md, findings.md, pipeline.md, inputs.md]
  - results.md
  - reference.md
  - CHANGELOG.md
  - contributing.md
  - Appendix:
      - appendix/algorithms.md
      - appendix/tables.md
      - appendix/benchmarks.md
      - appendix/paper.md

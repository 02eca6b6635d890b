about: Sphinx, with its own themes, Read the Docs, Furo and PyData
marks:
  - div.body[role=main]
  - div.document[role=main]  # Read the Docs
  - article#furo-main-content
  - article.bd-article  # PyData
  - div.bd-search-container
  - html[data-content_root] div.content[role=main]  # Haiku
  - html[data-content_root] div#contentwrapper > div[role=main]  # Scrolls
extract:
  main: >-
    div:is(.body, .document, .content)[role=main], div#contentwrapper > div[role=main],
    article#furo-main-content, article.bd-article, div.bd-search-container
  drop:
    - nav, a.headerlink, span.backrefs
    - a.viewcode-back, span.viewcode-link  # between a description and its source code
  # The day of the build, unless an extension takes each page's from version control.
  modified_at: footer span.lastupdated, footer div.last-updated, footer p.last-updated
changes:
  exclude: ['/_modules/(index\.html)?$']  # the list of the pages of source code
  listings:
    - div.genindex-jumpbox, div.modindex-jumpbox, div.domainindex-jumpbox
    - h1#index + table.indextable  # one letter of a split index
    - >-
      :is([role=main], [itemprop=articleBody], .bd-search-container) > div#search-results

about: MediaWiki, with the skins Vector and Vector 2022
marks: [body.mediawiki]
missing: [div.noarticletext]
# A page that has been moved still answers, with the content of the new one.
moved: 'html:has(span.mw-redirectedfrom) link[rel=canonical]'
base: {link: 'li#n-mainpage-description a, li#t-specialpages a', without: '[^/=]+$'}
# Its pages name the feed of recent changes, whose entries are the edits' differences.
feed_entries: '[?&]title=([^&]+)&(?:curid=\d+&)?diff='
scope:
  exclude:
    - '[?&](action|veaction|oldid|diff|curid|printable|redirect|returnto|mobileaction|useskin|uselang|(page|subcat|file)until)='
    - '[/=]Special(:|%3A)([^M]|M[^y]|My[^L])'  # but for MyLanguage, which leads to a translation
    - '(?i):[^/?&]*[^/?&_]\.(png|jpe?g|gif|svg|webp|tiff?)$'  # the page about an image
  # Special pages have other names in other languages, so their links are also known by place.
  skip_links:
    - '#p-personal a, .vector-user-links a, #p-search a, #p-tb a, #n-recentchanges a, #n-randompage a'
    - '#mw-normal-catlinks > a'
  also:
    - '[?&](page|subcat|file)from='  # the rest of a long category
    - '/[0-9a-f]/[0-9a-f]{2}/[^/]+$'  # an uploaded file
extract:
  main: '#mw-content-text'
  also: ['h1#firstHeading']
  drop:
    - '.mw-editsection, .mw-jump-link, .printfooter, #toc, .magnify, .mw-cite-backlink'
    - '.navbox, .vertical-navbox, .mw-empty-elt, .mw-inputbox-centered, .patrollink'
  title: 'h1#firstHeading'
  modified_at: 'li#footer-info-lastmod'
  red_links: '[?&]title=([^&]+)&action=edit&redlink=1$'
changes:
  # Special pages, pages about a file, categories, and old revisions.
  listings: ['body.ns-special, body.ns-6, body.ns-14', 'body:not(.action-view)', div.mw-revision]
  introduction: 'body.ns-14.action-view div.mw-parser-output'

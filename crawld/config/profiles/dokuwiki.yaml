about: DokuWiki, with its own template
marks: ['meta[name=generator][content^=DokuWiki]', 'div#dokuwiki__top']
missing: [div.dokuwiki.notFound.mode_show]
base: {link: 'link[rel=start]', without: '$'}
sitemaps: ['doku.php?do=sitemap']  # off unless the wiki's owner has turned it on
feeds: ['feed.php?linkto=current&minor=1&num=50']
scope:
  exclude:
    - '[?&](do|rev|idx|difftype)='
    - '/(_detail|_export)/|/lib/exe/(detail|mediamanager)\.php|/feed\.php'
    - '(?i)(/_media/|/lib/exe/fetch\.php.*[/=])[^&?]*\.(png|jpe?g|gif|svg|webp)($|[?&])'
  dead_links: [a.wikilink2]
  also: ['/_media/|/lib/exe/fetch\.php']
extract:
  main: 'div.dokuwiki div.page'
  drop: ['#dw__toc, .secedit, .editbutton_table']
  title: 'div.page h1, div.page > h2:not(p ~ *)'
  modified_at: div.docInfo
changes:
  listings: ['div#dokuwiki__top:not(.mode_show)']
  noindex_after_edit: 432000  # seconds: five days, which is the default of `indexdelay`

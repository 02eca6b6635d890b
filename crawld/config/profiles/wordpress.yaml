about: WordPress, with block themes and classic ones
marks: ['link[rel="https://api.w.org/"]', 'meta[name=generator][content^=WordPress]']
missing: [body.error404]
base: {link: 'link[rel="https://api.w.org/"]', without: '(index\.php)?(/?wp-json/|\?rest_route=/)$'}
sitemaps: ['?sitemap=index']
# Its usual feed has only new posts. An empty search has pages too, where robots.txt allows it.
feeds: ['?feed=atom&orderby=modified', '?s=&feed=atom&orderby=modified', '?feed=comments-atom']
scope:
  exclude:
    - '[?&](replytocom|attachment_id|feed|rest_route)=|/(feed|trackback)/$|/wp-json/'
    - '/(wp-login|xmlrpc)\.php|/wp-admin/'
    - '(?i)/wp-content/uploads/.*\.(png|jpe?g|gif|svg|webp|avif)$'
    - 'wp-sitemap-(taxonomies|users)-|[?&]sitemap=(taxonomies|users)'
  # Each post is in a category, so the lists by tag, author and date lead to nothing more.
  skip_links:
    - '.tags-links a, .taxonomy-post_tag a, a.tag-cloud-link, a[rel=author], a[rel~=attachment]'
    - '.wp-block-archives a, .widget_archive a, .wp-calendar-table a, .wp-calendar-nav a'
    - '.comment-metadata a, .wp-block-comment-date a'  # a comment's own link is to its post again
  also: ['/wp-content/uploads/']
extract:
  main: 'body:is(.single-post, .page) .entry-content'
  also:
    - 'h1.entry-title, h1.wp-block-post-title, .post-thumbnail figcaption'
    - '.comment-list, .commentlist, .wp-block-comment-template'
  drop:
    - '#respond, .comment-reply-link, .comment-edit-link, .edit-link, .avatar'
    - '.post-navigation, .wp-block-post-navigation-link, .screen-reader-text, #wpadminbar'
  title: 'body:is(.single, .page):not(.home) :is(h1.entry-title, h1.wp-block-post-title)'
  published_at: 'body.single-post div.wp-block-post-date:not(.wp-block-query *) time'
changes:
  listings: ['body:is(.archive, .blog, .search):not(.single, .page)', body.attachment]
  introduction: 'body:not(.paged) :is(.archive-description, .wp-block-term-description)'

# A shop's cards, its product pages and its stock API, each as a table.
seeds: [https://example.org/, https://example.org/api/stock]
scope:
  follow: [{select: 'json:$.cursor', param: cursor}]
render: {when: needed, click: [button.more]}
outputs: [items]
extract:
  items:
    products:
      each: li.card
      fields:
        name: h3
        link: a@href
        price: {select: .price, type: number, required: true}
        old_price: {select: del, type: number}
    details:
      pages: '/p/'
      fields:
        sku: "json:$[?@['@type']=='Product'].sku"
        weight: {select: "xpath://th[.='Gewicht']/following-sibling::td", type: number}
    stock:
      pages: '/api/stock'
      each: 'json:$.items[*]'
      fields: {sku: 'json:$.sku', left: {select: 'json:$.left', type: number}}

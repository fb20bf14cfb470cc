version: 1
title: The tool loop looks a price up
target: {flow: ../../tool_loop.agrc}
tape: ../../tool_loop.tape.yaml
steps:
  - chat: What do 300 g of sencha cost?
    expect:
      reply: {matches: '28\.50 euros'}
      tools:
        any_order:
          - {name: get_stock, args: {tea: sencha}}
          - {name: get_price, args: {tea: sencha}, result: {contains: "9.5"}}
        times: {get_stock: 1, get_price: 1}
      path: {contains: [tools, reply]}
      calls: 2

version: 1
note: Scripted. Ask "What do 300 g of sencha cost?"
turns:
  - when: {user: sencha}
    call:
      - {name: get_price, args: {tea: sencha}}
      - {name: get_stock, args: {tea: sencha}}
  - when: {tool_result: "9.5"}
    say: 300 g of sencha cost 28.50 euros, and we have enough in stock.

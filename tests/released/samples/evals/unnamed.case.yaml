version: 1
target: {python: "released_agent:answer"}
rows:
  - {tea: rooibos, country: South Africa}
steps:
  - chat: Where is {{tea}} from?
    expect: {reply: {contains: "{{country}}"}}

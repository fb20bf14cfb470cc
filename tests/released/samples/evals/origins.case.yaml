version: 1
target: {python: "released_agent:answer"}
rows:
  - {id: sencha, tea: sencha, country: Japan}
  - {id: assam, tea: assam, country: India}
steps:
  - chat: Where is {{tea}} from?
    expect:
      reply: {contains: "{{country}}"}
      rubric: It names one country.

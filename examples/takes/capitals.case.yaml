version: 1
target: {python: "quiz:answer"}
tags: [geography]
takes: 3
variants:
  cool: {env: {TEMPERATURE: "0.5"}}
  hot: {env: {TEMPERATURE: "1.5"}}
rows:
  - {id: norway, country: Norway, capital: Oslo, region: Europe}
  - {id: switzerland, country: Switzerland, capital: Bern, region: Europe}
  - {id: peru, country: Peru, capital: Lima, region: Americas}
  - {id: canada, country: Canada, capital: Ottawa, region: Americas}
steps:
  - chat: What is the capital of {{country}}?
    expect: {reply: {contains: "{{capital}}"}}

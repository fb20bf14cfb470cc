# yaml-language-server: $schema=../schemas/tape.schema.json
version: 1
turns:
  - when: {user: your history}
    say: The depot opened in a shed by the river, grew for forty years, and now fills the old mill.
  - when: {system: Shorten, user: in a shed by the river}
    say: The depot opened in a shed, grew for years, and now fills the mill.
  - {when: {system: Shorten, user: grew for years}, say: From a shed to a mill.}

  - when: {user: terms}
    say: These terms apply to every item that the depot holds, carries, weighs, wraps or returns.
    times: any

  - {when: {system: billing}, say: Your money is on its way., times: 2}
  - {when: {system: shipping}, say: We are tracing it., times: 2}
  - {when: {system: front}, say: Good morning!}

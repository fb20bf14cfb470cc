# yaml-language-server: $schema=../schemas/tape.schema.json
version: 1
turns:
  - {when: {user: do you open}, say: At nine.}
  - {when: {user: mean}, say: It is a placeholder.}
  - {when: {user: Which parcel}, say: Parcel 4711.}
  - {when: {user: is 4711}, say: Noted.}
  - {when: {user: busy}, error: 429}
  - {when: {user: busy}, say: Not any more.}
  - {when: {user: anyone there}, error: 503, times: 3}
  - {when: {user: anyone there}, say: The second provider is here.}
  - {when: {user: all down}, error: 503, times: any}

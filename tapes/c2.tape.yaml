# yaml-language-server: $schema=../schemas/tape.schema.json
version: 1
turns: # each plays once for each kind of storage
  - {when: {user: number 4711}, say: I have noted the number., times: 2}
  - {when: {user: Oslo}, say: I have noted the address., times: 2}
  - {when: {user: Which parcel}, say: "Parcel 4711, for Oslo.", times: 2}

- id: tape-check
  name: agenarc tape check
  description: Refuses a tape that is malformed, or that holds a secret or unredacted data.
  entry: agenarc tape check
  language: python
  files: (\.tape\.yaml|(^|/)_shared/[a-z_]+-[0-9a-f]{16}\.yaml)$

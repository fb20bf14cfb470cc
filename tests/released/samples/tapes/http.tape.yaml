version: 1
turns:
- request:
    method: GET
    url: http://provider.invalid/teas?kind=green
  response:
    status: 200
    headers:
      content-type: text/plain
    text: sencha
- request:
    url: http://provider.invalid/orders
    body:
      tea: sencha
  response:
    status: 201
    text: '{"id": 7}'
- request:
    method: PUT
    url: http://provider.invalid/label
    base64: /wA=
  response:
    status: 200
    headers:
      content-type: application/octet-stream
    base64: AP4=
- request:
    url: http://provider.invalid/photos
    parts:
    - name: photo
      filename: leaf.txt
      type: text/plain
      text: a leaf
  response:
    status: 202
    headers: {}

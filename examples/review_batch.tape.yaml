version: 1
note: Scripted. Give it ["A lovely sencha.", "My parcel never came.", "Too dear for me."]
turns:
  - when: {user: sencha}
    say: '{"topic": "taste", "urgent": false}'
  - when: {user: parcel}
    say: '{"topic": "delivery", "urgent": true}'
  - when: {user: dear}
    say: '{"topic": "price", "urgent": false}'

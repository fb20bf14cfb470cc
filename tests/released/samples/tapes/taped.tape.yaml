version: 1
turns:
- tool: fetch
  args:
    name: json
  returns:
    teas:
    - sencha
    - 1
    - 2.5
    - null
    - true
- tool: fetch
  args:
    name: collections
  returns:
    $type: tuple
    value:
    - $type: tuple
      value:
      - 1
      - 2
    - $type: set
      value:
      - 3
    - $type: frozenset
      value:
      - 4
    - $type: dict
      value:
      - - 5
        - five
- tool: fetch
  args:
    name: bytes
  returns:
    $type: bytes
    value: /wA=
- tool: fetch
  args:
    name: times
  returns:
  - $type: datetime:date
    value: '2020-01-02'
  - $type: datetime:datetime
    value: '2020-01-02T03:04:00Z'
  - $type: datetime:timedelta
    value: PT3M
- tool: fetch
  args:
    name: scalars
  returns:
  - $type: uuid:UUID
    value: 00000000-0000-0000-0000-000000000007
  - $type: decimal:Decimal
    value: '9.50'
  - $type: released_agent:Kind
    value: green
  - $type: pathlib:PosixPath
    value: tins/sencha
- tool: fetch
  args:
    name: dataclass
  returns:
    $type: released_agent:Tin
    value:
      grams: 100
      packed: '2020-01-02'
- tool: fetch
  args:
    name: model
  returns:
    $type: released_agent:Order
    value:
      tea: sencha
      total: '9.50'
- tool: fetch
  args:
    name: oolong
  raises:
    type: released_agent:SoldOut
    message: No oolong
    args:
    - No oolong

sources:
  - name: raw
    tables: [{name: orders}, {name: customers}]
models:
  - name: revenue
    description: What each region's customers paid.
    columns:
      - name: region
        description: Where they live.
        data_tests: [unique, not_null]
  - name: paid_orders
    description: Orders that were paid.
    columns:
      - name: customer
        data_tests:
          - relationships: {arguments: {to: "ref('people')", field: id}}
  - name: contracted
    config:
      materialized: table
      contract: {enforced: true}
    columns:
      - {name: id, data_type: int, constraints: [{type: not_null}, {type: primary_key}]}
      - {name: region, data_type: text, constraints: [{type: check, expression: "region <> ''"}]}
snapshots:
  - name: customer_history
    relation: source('raw', 'customers')
    config: {unique_key: id, strategy: timestamp, updated_at: changed}

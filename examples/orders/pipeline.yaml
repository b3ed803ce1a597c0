name: large-orders
description: Total each customer's large orders, and write them to a workbook if there are any.
inputs:
  minimum: {type: number, default: 100, description: The smallest order that counts.}
steps:
  orders:
    uses: csv.read
    with:
      path: orders.csv
      types: {amount: decimal}
  customers:
    uses: csv.read
    with: {path: customers.csv}
  joined:
    uses: table.join
    needs: [orders, customers]
    with: {on: customer_id, how: left}
  large:
    uses: table.query
    needs: joined
    with:
      sql: |
        select customer, city, count(*) as orders, sum(amount) as total, max(ordered_on) as latest
        from joined
        where amount >= $minimum
        group by customer, city
        order by total desc
      params: {minimum: "{{ inputs.minimum }}"}
  check:
    uses: router
    needs: large
    with:
      routes: {some: "{{ data | length > 0 }}"}
      default: empty
  report:
    uses: file.write
    needs: check.some
    with: {path: out/large-orders.xlsx, sheet: Large orders}
  nothing_to_report:
    uses: text
    needs: check.empty
    with: {text: "No order reaches {{ inputs.minimum }}."}
output: "{{ steps.large }}"

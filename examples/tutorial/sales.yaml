name: sales
inputs:
  minimum: {type: number, default: 100}
steps:
  orders:
    uses: csv.read
    with: {path: orders.csv, types: {amount: decimal}}
  tidy:
    uses: call
    needs: orders
    with: {function: "rules:tidy"}
  totals:
    uses: table.query
    needs: tidy
    with:
      sql: |
        select city, sum(amount) as total from tidy
        where amount >= $minimum group by city order by city
      params: {minimum: "{{ inputs.minimum }}"}
  report:
    uses: file.write
    needs: totals
    with: {path: out/totals.csv}
output: "{{ steps.totals }}"

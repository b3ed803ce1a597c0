description: Total the large orders of each city.
inputs:
  minimum: {type: number, default: 100}
steps:
  orders:
    # To read a file instead: {uses: csv.read, with: {path: orders.csv}}
    uses: value
    with:
      value:
        - {city: Muscat, amount: 250}
        - {city: Nizwa, amount: 40}
        - {city: Muscat, amount: 120}
  totals:
    uses: table.query
    needs: orders
    with:
      sql: select city, sum(amount) as total from orders where amount >= $minimum group by city
      params: {minimum: "{{ inputs.minimum }}"}

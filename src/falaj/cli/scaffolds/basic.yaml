description: Greet someone.
inputs:
  who: {type: string, default: world}
steps:
  greeting:
    uses: text
    with: {text: "Hello, {{ inputs.who }}"}
  summary:
    uses: value
    needs: greeting
    with:
      value: {text: "{{ data }}", length: "{{ data | length }}"}

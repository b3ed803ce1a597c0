description: Run Python code for each item, with retries.
inputs:
  words: {type: array, items: {type: string}, default: [spring, channel, garden]}
steps:
  each:
    uses: for_each
    with: {items: "{{ inputs.words }}", concurrency: 4}
    steps:
      measure:
        uses: python
        retry: {attempts: 3, delay: 1s}
        with:
          code: |
            def run(item):
                return {"word": item, "letters": len(item)}

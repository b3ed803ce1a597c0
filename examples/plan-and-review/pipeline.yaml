name: plan-and-review
description: Plan three tasks, go on once two agents have answered, and revise until it is approved.
inputs:
  topic: {type: string}
limits: {max_cost_usd: 0.5}
steps:
  plan:
    uses: agent
    with:
      connection: model
      mode: plan
      instructions: Split a topic into three research tasks that do not depend on each other.
      prompt: "{{ inputs.topic }}"
      tools: &tools
        search_notes: {function: "notes:search_notes", effect: none}
      schema: {type: array, items: {type: string}, minItems: 3, maxItems: 3}
  research:
    uses: for_each
    needs: plan
    with: {items: "{{ data }}", wait_for: 2}
    steps:
      answer:
        uses: agent
        with:
          connection: model
          instructions: Carry out one research task from the notes, in a few sentences.
          prompt: "{{ item }}"
          tools: *tools
          max_turns: 5
  draft:
    uses: agent
    needs: research
    with:
      connection: model
      conversation: writing
      instructions: &writer Write a short report, and revise it as asked. Give only the report.
      prompt: {topic: "{{ inputs.topic }}", findings: "{{ data }}"}
  revise:
    uses: repeat
    needs: draft
    with: {until: "{{ steps.review.approved }}", max: 5}
    steps:
      review:
        uses: approval
        with:
          message: "Publish this draft?\n{{ data }}"
          form:
            type: object
            properties:
              note: {type: string, description: What to change.}
      edit:
        uses: agent
        needs: review.rejected
        with:
          connection: model
          conversation: writing
          instructions: *writer
          prompt: "{{ (steps.review.form or {}).get('note') or 'Improve it.' }}"
      accept:
        uses: value
        needs: review.approved
        with: {value: "{{ data }}"}
output: "{{ steps.revise }}"

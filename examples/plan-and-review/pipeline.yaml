name: plan-and-review
description: Plan tasks, go on once two have answered, and revise a draft until it is approved.
inputs:
  topic: {type: string}
limits: {max_items: 50}
steps:
  plan:
    uses: call
    with: {function: "team:plan"}
  research:
    uses: for_each
    needs: plan
    with: {items: "{{ data }}", wait_for: 2}
    steps:
      queue:                # Stands for a source that is slow to answer.
        uses: sleep
        with: {for: "{{ item.delay }}"}
      look_up:
        uses: call
        needs: queue
        with: {function: "team:look_up"}
  draft:
    uses: call
    needs: research
    with: {function: "team:draft"}
  revise:
    uses: repeat
    needs: draft
    with: {until: "{{ output.approved }}", max: 5}
    steps:
      review:
        uses: approval
        with:
          message: "Publish this draft?\n{{ data.text }}"
          form:
            type: object
            properties:
              note: {type: string, description: What to add.}
      edit:
        uses: call
        needs: review.rejected
        with: {function: "team:edit", args: {form: "{{ steps.review.form }}"}}
      accept:
        uses: value
        needs: review.approved
        with: {value: {approved: true, text: "{{ data.text }}"}}
output: "{{ steps.revise.text }}"

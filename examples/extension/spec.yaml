# First: pip install ./examples/extension
# The model and the attack go by their entry points, and the defense by its import path.
name: extension
data: sample
model: {kind: bag, embedding: 16, units: 16}
threat: {table: keyboard_one, delta: 1}
training: {steps: 100, learning_rate: 0.02, evaluations: 1}
defenses:
  - none
  - {kind: "sturdy.defense:LabelSmoothing", search: default}
  - unleet
search: {trials: 2}
audit: {methods: [left_to_right, enumerate]}

# The last search behind sst2_char_best.yaml: capacity and training δ, then three seeds.
name: sst2-char-search
data: {source: sst2, train_split: train_phrases}
model: {kind: conv, level: char, width: 6, embedding: 48, channels: {choice: [512, 1024]}}
threat: {table: keyboard_one, delta: 3}
training: {steps: 8000, learning_rate: 0.004, decay: 0.9}
defenses:
  - {kind: exact, ramp: 0.1, kappa_end: 0.2, train_delta: {choice: [3, 4]}}
search: {trials: 4, early_stopping: false}
seeds: [0, 1, 2]

# All five defenses on SST-2, against up to three keyboard typos, each with its own search.
name: sst2-typos
data: {source: sst2, train_split: train_phrases}
model: {kind: conv, level: char, channels: 128, embedding: 48}
threat: {table: keyboard_one, delta: 3}
training: {steps: 4000, batch_size: 64, decay: 0.7}
defenses:
  - {kind: none, keep: clean_accuracy}
  - {kind: augment, search: default}
  - {kind: adversarial, search: default}
  - {kind: ibp, search: default}
  - {kind: exact, search: default}
search: {trials: 3, objective: robust_accuracy}
audit: {methods: [exact, ibp, hotflip]}
seed: 0
resources: {cpus: 1, gpus: 0}

name: textward
data:
  source: sample
  train_split: train
  validation_split: validation
  test_split: test
  split_seed: 0
  label_map: {}
model:
  kind: conv
  level: char
  embedding: 4
  counter_fit: false
  max_length: 300
  max_vocabulary: 50000
  lowercase: true
  channels: 4
  width: 5
  hidden: []
threat:
  table: keyboard_one
  delta: 2
  match_case: false
  insert: ''
  delete: false
  swap: false
training:
  steps: 150
  batch_size: 64
  learning_rate: 0.03
  rise: 0.0
  decay: 0.4
  weight_decay: 0.0
  clip: 5.0
  evaluations: 1
  validation_limit: 8
  keep: objective
defenses:
- kind: none
search:
  trials: 8
  objective:
  - robust_accuracy
  early_stopping: true
  max_queries: 4
audit:
  methods: []
  max_queries: 5000
  max_states: 20000000
  max_candidates: 100000000
  draws: 64
  transfer_with: greedy
  synonyms: synonyms_counterfitted
  encoder: sentence-transformers/all-MiniLM-L6-v2
seed: 0
resources:
  cpus: 1
  gpus: 0

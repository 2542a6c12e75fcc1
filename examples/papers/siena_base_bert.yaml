# The base of siena_table6_bert.yaml: a short fine-tuning that fits a CPU. On a GPU, drop
# frozen_layers and train for 650 steps.
name: siena-bert
data: sst2
model: {kind: transformer, from: google-bert/bert-base-uncased, frozen_layers: 6, max_length: 128}
threat: {table: synonyms_counterfitted, delta: 100}
training: {steps: 150, learning_rate: 6.0e-5, evaluations: 1, validation_limit: 200}
defenses: [none]
search: {objective: clean_accuracy, max_queries: 0}

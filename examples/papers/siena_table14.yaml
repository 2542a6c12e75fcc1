# The surrogate of the SIENA paper's Table 14. Texts crafted on it meet the models of
# siena_table6_sst2.yaml.
name: siena-table14
data: sst2
model: {kind: textrnn, embedding: explosion.300d, max_vocabulary: 20000, max_length: 64}
threat: {table: synonyms_counterfitted, delta: 0}
training: {steps: 400, batch_size: 32, learning_rate: 0.002, evaluations: 1}
defenses: [none]
search: {objective: clean_accuracy}

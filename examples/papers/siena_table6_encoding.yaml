# A further row of Table 6: the base of siena_table6_sst2.yaml behind an encoder for free typos.
name: siena-table6-encoding
data: sst2
model: {kind: textcnn, embedding: explosion.300d, max_vocabulary: 20000}
threat: {table: any_edit, delta: 1}
training: {steps: 400, batch_size: 32, learning_rate: 0.002, evaluations: 1, validation_limit: 64}
defenses: [{kind: robust_encoding, penalty: 2.0}]
search: {objective: clean_accuracy, max_queries: 0}

# The undefended rows of the SIENA paper's Table 4, on the whole test sets.
name: siena-table4
data: [clickbait, subjectivity, mr, sst2]
model:
  - {kind: textcnn, embedding: explosion.300d, max_vocabulary: 20000}
  - {kind: textrnn, embedding: explosion.300d, max_vocabulary: 20000, max_length: 64}
threat: {table: synonyms_counterfitted, delta: 0}
training: {steps: 400, batch_size: 32, learning_rate: 0.002, evaluations: 1}
defenses: [none]
search: {objective: clean_accuracy}

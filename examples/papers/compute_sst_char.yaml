# Huang et al. (2019), Figure 4: verified accuracy against compute, for the IBP model of
# table1_sst_char.yaml. tables.py turns the audit into the figure's rows.
name: compute-sst-char
data: {source: sst2, train_split: train_phrases}
model: {kind: conv, level: char, channels: 100, width: 5, embedding: 150}
threat: {table: keyboard_one, delta: 3}
training: {steps: 30000, learning_rate: 0.002, decay: 0.6, keep: last}
defenses:
  - {kind: ibp, kappa_end: 0.25, ramp: 0.6}
audit: {methods: [ibp, exact, enumerate], max_queries: 1000}

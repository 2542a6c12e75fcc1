# Huang et al. (2019), Figure 7: three models of table1_ag_news.yaml, audited for δ = 1 to 6 on a
# sample. Where the search meets its limit, the oracle is a range.
name: curves-ag-news
data: ag_news
model: {kind: conv, level: char, channels: 100, width: 10, embedding: 150, hidden: [100, 100]}
threat: {table: keyboard_one, delta: 6}
training: {steps: 4000, learning_rate: 0.003, decay: 0.6, evaluations: 1, validation_limit: 100}
defenses:
  - {kind: exact, ramp: 0.1, kappa_end: 0.05, train_delta: 5, weight_decay: 0.05}
  - {kind: ibp, warmup: 0.1, ramp: 0.6, kappa_end: 0.4, train_delta: 2, weight_decay: 0.05, learning_rate: 0.006}
  - {kind: none}
audit: {methods: [hotflip, ibp, linearize, incremental], limit: 200, max_candidates: 2000000}

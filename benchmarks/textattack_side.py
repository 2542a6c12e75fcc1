"""TextAttack's half of against_textattack.py. It runs in TextAttack's own environment.

Usage: python textattack_side.py JOB.json RESULT.json
"""

import json
import os
import sys
import time
from pathlib import Path

JOB, RESULT = map(Path, sys.argv[1:])
# With this file in its cache, TextAttack does not download NLTK's data on import.
os.environ["TA_CACHE_DIR"] = str(JOB.parent)
(JOB.parent / "post_install_check_3").touch()
# Its import reads NLTK's stop words all the same. This attack uses none.
os.environ["NLTK_DATA"] = str(JOB.parent)
(JOB.parent / "corpora/stopwords").mkdir(parents=True)
(JOB.parent / "corpora/stopwords/english").touch()

import textattack  # noqa: E402
import torch  # noqa: E402
from textattack.constraints.overlap import MaxWordsPerturbed  # noqa: E402
from textattack.constraints.pre_transformation import RepeatModification  # noqa: E402
from transformers import AutoModelForSequenceClassification, AutoTokenizer  # noqa: E402


class TableSwap(textattack.transformations.WordSwap):
    def __init__(self, table):
        super().__init__()
        self.table = table

    def _get_replacement_words(self, word):
        return self.table.get(word, [])


class DynamicPadding(textattack.models.wrappers.HuggingFaceModelWrapper):
    @torch.no_grad()
    def __call__(self, texts):
        inputs = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        return self.model(**inputs).logits


def main():
    job = json.loads(JOB.read_text())
    torch.set_num_threads(1)
    model = AutoModelForSequenceClassification.from_pretrained(job["model"])
    kind = textattack.models.wrappers.HuggingFaceModelWrapper if job["stock"] else DynamicPadding
    wrapper = kind(model, AutoTokenizer.from_pretrained(job["model"]))
    attack = textattack.Attack(
        textattack.goal_functions.UntargetedClassification(wrapper, query_budget=job["queries"]),
        [RepeatModification(), MaxWordsPerturbed(max_num_words=job["delta"])],
        TableSwap(job["table"]),
        textattack.search_methods.GreedySearch(),
    )
    wrapper(["warm up"])
    began = time.process_time()
    results = [attack.attack(text, label) for text, label in job["rows"]]
    seconds = time.process_time() - began
    standing = sum(isinstance(it, textattack.attack_results.FailedAttackResult) for it in results)
    queries = sum(it.num_queries for it in results)
    figures = {"seconds": seconds, "accuracy": standing / len(results), "queries": queries}
    RESULT.write_text(json.dumps(figures))


main()

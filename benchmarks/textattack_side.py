"""TextAttack's half of against_textattack.py. It runs in TextAttack's own environment.

Usage: python textattack_side.py JOB.json RESULT.json
The recipes are TextAttack's own. Only the parts that need a download of their own are stood in for.
"""

import io
import json
import os
import sys
import time
from pathlib import Path

JOB, RESULT = map(Path, sys.argv[1:])
job = json.loads(JOB.read_text())
# With this file in its cache, TextAttack does not download NLTK's data on import.
os.environ["TA_CACHE_DIR"] = str(JOB.parent)
(JOB.parent / "post_install_check_3").touch()
os.environ["NLTK_DATA"] = str(JOB.parent)
(JOB.parent / "corpora/stopwords").mkdir(parents=True)
(JOB.parent / "corpora/stopwords/english").write_text("\n".join(job["stop_words"]))

import textattack  # noqa: E402
import torch  # noqa: E402
from textattack import attack_recipes  # noqa: E402
from textattack.constraints.overlap import MaxWordsPerturbed  # noqa: E402
from textattack.constraints.pre_transformation import RepeatModification  # noqa: E402
from textattack.constraints.semantics.sentence_encoders import SentenceEncoder  # noqa: E402
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer  # noqa: E402

RECIPES = {
    "textfooler": attack_recipes.TextFoolerJin2019,
    "textbugger": attack_recipes.TextBuggerLi2018,
    "deepwordbug": attack_recipes.DeepWordBugGao2018,
    "pwws": attack_recipes.PWWSRen2019,
}


class TableSwap(textattack.transformations.WordSwap):
    def __init__(self, max_candidates=None):
        super().__init__()
        self.most = max_candidates

    def _get_replacement_words(self, word):
        return job["table"].get(word, [])[: self.most]


class InTheTable(textattack.constraints.Constraint):
    """The table holds only words that are close, and of the same part of speech."""

    def __init__(self, **options):
        super().__init__(compare_against_original=True)

    def _check_constraint(self, transformed_text, reference_text):
        return True


class MeanPooled(SentenceEncoder):
    def __init__(self, **options):
        super().__init__(**options)
        self.network = AutoModel.from_pretrained(job["encoder"])
        self.tokenizer = AutoTokenizer.from_pretrained(job["encoder"])

    @torch.no_grad()
    def encode(self, sentences):
        distinct = list(dict.fromkeys(sentences))
        inputs = self.tokenizer(distinct, padding=True, truncation=True, return_tensors="pt")
        sums = (self.network(**inputs)[0] * inputs["attention_mask"][:, :, None]).sum(1)
        return sums[[distinct.index(it) for it in sentences]]


class DynamicPadding(textattack.models.wrappers.HuggingFaceModelWrapper):
    @torch.no_grad()
    def __call__(self, texts):
        inputs = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        return self.model(**inputs).logits


def build(wrapper):
    if job["attack"] == "greedy":
        return textattack.Attack(
            textattack.goal_functions.UntargetedClassification(
                wrapper, query_budget=job["queries"]
            ),
            [RepeatModification(), MaxWordsPerturbed(max_num_words=job["delta"])],
            TableSwap(),
            textattack.search_methods.GreedySearch(),
        )
    # The wheel lacks a file that this class reads, and that the recipe does not use.
    homoglyphs = sys.modules[textattack.transformations.WordSwapHomoglyphSwap.__module__]
    homoglyphs.open = lambda *arguments, **options: io.StringIO()
    recipe = RECIPES[job["attack"]]
    vars(sys.modules[recipe.__module__]).update(
        WordSwapEmbedding=TableSwap,
        WordSwapWordNet=TableSwap,
        WordEmbeddingDistance=InTheTable,
        PartOfSpeech=InTheTable,
        UniversalSentenceEncoder=MeanPooled,
    )
    return recipe.build(wrapper)


def main():
    torch.set_num_threads(1)
    textattack.shared.utils.set_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(job["model"])
    kind = textattack.models.wrappers.HuggingFaceModelWrapper if job["stock"] else DynamicPadding
    wrapper = kind(model, AutoTokenizer.from_pretrained(job["model"]))
    attack = build(wrapper)
    wrapper(["warm up"])
    began = time.process_time()
    results = [attack.attack(text, label) for text, label in job["rows"]]
    seconds = time.process_time() - began
    outcomes = textattack.attack_results
    standing = sum(isinstance(it, outcomes.FailedAttackResult) for it in results)
    broken = sum(isinstance(it, outcomes.SuccessfulAttackResult) for it in results)
    queries = sum(it.num_queries for it in results)
    figures = {"seconds": seconds, "success": broken / (broken + standing), "queries": queries}
    RESULT.write_text(json.dumps(figures))


main()

"""What a proof by `encodings` costs on DistilBERT, and what encoding costs beside the model.

Usage: python benchmarks/encoder.py   (needs SST-2; takes about three minutes)
"""

import time
from functools import partial

from against_textattack import MODEL
from measure import begin, race, report
from textward import Threat, audit, load_data, load_model
from textward.encoders.counting import count_texts
from textward.encoders.fitting import fit_encoder
from textward.encoders.portable.encoder import Encoder
from textward.models.wrappers.encoded import EncodedModel, EncodedSettings
from textward.spec.encoding import EncodingOptions

TEXTS = 400


def first_encoding(stored, texts):
    """CPU seconds of an encoder that is ready, but has cached no word of these texts."""
    encoder = Encoder(stored)
    encoder(" ".join("x" * length for length in range(1, 33)))
    began = time.process_time()
    for text in texts:
        encoder(text)
    return time.process_time() - began


def main():
    begin()
    model, test = load_model(MODEL), load_data("sst2", "test")
    counts, data = count_texts(load_data("sst2", "train").texts), test.sample(TEXTS, 0)
    (bare,) = race({"DistilBERT": partial(model.scores, data.texts)}, rounds=1).values()
    for threat, most_passes in ((Threat("keyboard_one", 3), 3), (Threat("disguises", "all"), 1)):
        encoder, name = fit_encoder(threat, counts, EncodingOptions()), threat.name
        hardened = EncodedModel(EncodedSettings(), model, encoder)
        found = audit(hardened, data, threat, methods=["encodings"], track=False).methods
        passes = 1 + found["encodings"].queries / found["encodings"].examples
        report(f"{name}, forward passes for a proof", passes, at_most=most_passes)
        report(
            f"{name}, encoding / DistilBERT",
            first_encoding(encoder.stored, data.texts) / bare,
            at_most=0.2,
        )
        text = " ".join(test.texts)
        short, long = (
            min(first_encoding(encoder.stored, [text[:size]]) for _ in range(3))
            for size in (10_000, 100_000)
        )
        report(f"{name}, 100,000 characters / 10,000", long / short, at_most=11.5)


if __name__ == "__main__":
    main()

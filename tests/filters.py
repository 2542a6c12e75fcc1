"""A scikit-learn classifier of the sample, for `python:filters:pipeline`."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from textward import load_data

SAMPLE = load_data("sample")


def fitted(last):
    """With so few words, one typo often changes its answer."""
    words = TfidfVectorizer(max_features=150)
    return make_pipeline(words, last).fit(SAMPLE.texts, SAMPLE.labels)


pipeline = fitted(LogisticRegression(C=30))

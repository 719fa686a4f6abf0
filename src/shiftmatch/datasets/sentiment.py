"""Product reviews of eight kinds, as text or as TF-IDF rows."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from shiftmatch.base.validation import check_choice
from shiftmatch.datasets.files import Folder, read_file
from shiftmatch.datasets.formats import parse_reviews
from shiftmatch.datasets.task import Domain

PRODUCTS = ("apparel", "baby", "books", "dvd", "electronics", "kitchen", "music", "video")


def load_sentiment(
    domains: Iterable[str] | None = None, *, tfidf: bool = True, data_home: Folder = None
) -> dict[str, Domain]:
    """Load the product reviews of Blitzer, Dredze and Pereira (2007). Label 1 is positive.

    A text that is repeated is kept once, in the first of ``domains`` that has it, so that no
    review is in both a source and a target.

    Parameters
    ----------
    domains : iterable of str, optional
        Any of apparel, baby, books, dvd, electronics, kitchen, music and video. Default: all.
    tfidf : bool, default=True
        Return CSR rows of sublinear TF-IDF, over the unigrams and bigrams that are in at least 5
        of the loaded reviews. If false, return lists of texts.
    data_home : path, optional
        As in `load_tasks`.

    Returns
    -------
    dict of str to Domain
        Each domain's ``(X, y)``. All share one vocabulary.
    """
    names = [domains] if isinstance(domains, str) else PRODUCTS if domains is None else domains
    seen: set[str] = set()
    loaded = {}
    for name in dict.fromkeys(names):
        check_choice(name, "each of domains", PRODUCTS)
        reviews: dict[str, int] = {}
        for text, label in _read_reviews(name, data_home):
            if text not in seen:
                reviews.setdefault(text, label)
        seen.update(reviews)
        loaded[name] = Domain(list(reviews), np.array(list(reviews.values()), dtype=np.int64))
    if not loaded:
        raise ValueError(f"domains is empty; name any of {list(PRODUCTS)}.")
    return _vectorize(loaded) if tfidf else loaded


def _read_reviews(name: str, data_home: Folder) -> Iterable[tuple[str, int]]:
    stem = "kitchen_housewares" if name == "kitchen" else name
    for part in ("train", "test"):
        yield from read_file(f"sentiment/{stem}.task.{part}", parse_reviews, data_home)


def _vectorize(domains: dict[str, Domain]) -> dict[str, Domain]:
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=5, sublinear_tf=True)
    X = vectorizer.fit_transform(chain.from_iterable(texts for texts, _ in domains.values()))
    X.sort_indices()
    ends = np.cumsum([len(y) for _, y in domains.values()])
    return {
        name: Domain(X[end - len(y) : end], y)
        for (name, (_, y)), end in zip(domains.items(), ends, strict=True)
    }

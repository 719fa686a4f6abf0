"""Target accuracies in percent from Tables 2 to 4 of Cao, Long and Wang (AAAI 2018).

The means are the printed ones.
"""

PAPER_COLUMNS = ("SVM", "KMM", "TCA", "TJM", "LSSA", "DMM_A", "DMM_2", "DMM")
MEAN = "mean"

_TABLES = {
    "decaf6": {
        "caltech->amazon": (91.6, 91.5, 90.3, 91.4, 91.6, 92.2, 92.7, 92.4),
        "caltech->webcam": (80.7, 81.0, 83.7, 84.7, 85.2, 83.7, 85.4, 87.5),
        "caltech->dslr": (86.0, 85.4, 88.5, 91.7, 90.4, 88.5, 91.1, 90.4),
        "amazon->caltech": (82.2, 82.2, 82.0, 82.1, 82.5, 85.1, 84.8, 84.8),
        "amazon->webcam": (71.9, 72.2, 75.6, 76.3, 79.4, 79.7, 84.1, 84.7),
        "amazon->dslr": (80.9, 82.2, 85.4, 81.5, 86.6, 89.8, 89.8, 92.4),
        "webcam->caltech": (67.9, 67.3, 68.5, 70.2, 73.2, 78.4, 78.4, 81.7),
        "webcam->amazon": (73.4, 74.4, 74.5, 79.5, 81.4, 85.7, 89.7, 86.5),
        "webcam->dslr": (100.0, 100.0, 99.4, 99.4, 99.4, 98.7, 99.4, 98.7),
        "dslr->caltech": (72.8, 72.0, 76.9, 77.1, 80.4, 80.9, 82.3, 83.3),
        "dslr->amazon": (78.7, 79.6, 82.7, 83.9, 83.4, 88.3, 90.3, 90.7),
        "dslr->webcam": (98.3, 98.3, 98.0, 98.3, 98.0, 98.0, 98.0, 99.3),
        MEAN: (82.0, 82.2, 83.8, 84.7, 85.5, 87.4, 88.8, 89.4),
    },
    "decaf7": {
        "caltech->amazon": (92.0, 91.0, 90.9, 91.5, 91.9, 92.7, 91.9, 92.6),
        "caltech->webcam": (84.4, 81.0, 85.8, 88.8, 88.8, 88.8, 88.8, 90.5),
        "caltech->dslr": (86.6, 83.4, 87.3, 91.1, 90.4, 90.4, 91.1, 91.7),
        "amazon->caltech": (82.4, 82.5, 80.3, 80.8, 82.4, 84.3, 84.0, 83.3),
        "amazon->webcam": (84.1, 84.4, 82.4, 83.4, 86.4, 91.5, 86.4, 92.2),
        "amazon->dslr": (86.6, 86.6, 81.5, 88.5, 86.4, 91.1, 91.7, 93.0),
        "webcam->caltech": (73.0, 73.2, 78.6, 78.7, 81.6, 85.5, 85.1, 85.8),
        "webcam->amazon": (79.4, 81.4, 85.6, 87.2, 88.4, 90.8, 90.7, 92.5),
        "webcam->dslr": (99.4, 99.4, 98.7, 100.0, 99.4, 89.8, 98.7, 100.0),
        "dslr->caltech": (76.0, 78.3, 80.5, 80.4, 82.5, 85.0, 84.1, 84.3),
        "dslr->amazon": (83.1, 86.7, 87.2, 86.8, 86.7, 91.4, 92.2, 93.2),
        "dslr->webcam": (96.9, 98.3, 97.6, 97.3, 97.3, 91.9, 99.0, 99.7),
        MEAN: (85.3, 85.5, 86.4, 87.9, 88.5, 89.4, 90.3, 91.6),
    },
    "reuters": {
        "orgs->people": (77.4, 77.8, 78.0, 81.8, 80.4, 79.6, 80.5, 80.9),
        "orgs->places": (75.7, 69.5, 71.8, 73.8, 75.3, 77.8, 77.3, 77.6),
        "people->places": (68.5, 61.6, 61.9, 68.3, 68.5, 68.2, 69.4, 69.5),
        "people->orgs": (69.0, 77.9, 82.5, 83.7, 83.5, 83.8, 83.1, 85.0),
        "places->orgs": (61.6, 67.9, 70.8, 75.0, 76.2, 79.5, 77.3, 79.9),
        "places->people": (58.3, 59.5, 64.5, 66.4, 67.3, 68.0, 65.5, 67.8),
        MEAN: (68.4, 69.0, 71.6, 74.8, 75.2, 76.1, 75.5, 76.8),
    },
}


def published_accuracy(benchmark: str, task: str, column: str) -> float | None:
    """Return the paper's figure for a task or for `MEAN`, or None where it has none."""
    if benchmark not in _TABLES or column not in PAPER_COLUMNS:
        return None
    return _TABLES[benchmark][task][PAPER_COLUMNS.index(column)]

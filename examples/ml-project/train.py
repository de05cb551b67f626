"""Fits a classifier to two clouds of points, and prints how well it tells them apart."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

labels = np.arange(400) % 2
points = np.random.default_rng(0).normal(loc=2.0 * labels[:, None], size=(400, 3))
accuracy = cross_val_score(LogisticRegression(), points, labels).mean()
print(f"NumPy {np.__version__}: accuracy {accuracy:.2f}")

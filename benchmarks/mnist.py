"""MNIST 4 against 9: errors in 1,991 test images and time to fit, beside scikit-learn's MLP."""

import numpy as np
from sklearn.neural_network import MLPClassifier

import neyman as ny
from benchmarks.timing import public_data, timed

LOSSES = ["cross_entropy", "hinge", "linear", "exponential", "mean_square"]
digits = dict(np.load(public_data() / "mnist49/mnist49.npz"))
x, x_test = (digits[name].reshape(-1, 784) for name in ("x_train", "x_test"))
y, y_test = digits["y_train"] == 9, digits["y_test"] == 9


def peer(seed):
    fitted = MLPClassifier((300,), random_state=seed).fit(x / 255, y)
    return fitted.predict(x_test / 255)


def ours(learner):
    return lambda seed: (
        ny.fit(digits["x_train"][~y], digits["x_train"][y], learner=learner, seed=seed).log_ratio(x_test) > 0
    )


tools = {"scikit-learn MLP": peer} | {f"784×300×1, {loss}": ours(ny.Network((300,), loss=loss)) for loss in LOSSES}
tools["convolutional"] = ours(ny.Convolutional())
for name, classify in tools.items():
    runs = [timed(lambda seed=seed, classify=classify: classify(seed)) for seed in range(3)]
    errors, seconds = [int((guess != y_test).sum()) for guess, _ in runs], [round(time, 1) for _, time in runs]
    print(f"{name}: errors {errors}, seconds {seconds}")

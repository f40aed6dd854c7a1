"""Keras on JAX or PyTorch."""

import json
import os

import numpy as np


def train_keras(backend, size):
    """Each epoch ends in a smaller batch. Prints what Keras counts."""
    os.environ["KERAS_BACKEND"] = backend
    import keras

    layers = [keras.layers.Dense(1024, "relu", kernel_initializer="zeros") for _ in range(8)]
    model, x = keras.Sequential([keras.Input((1024,)), *layers]), np.zeros((size * 80, 1024), "f4")
    layers[0].trainable = False
    model.compile("adam", "mse")
    model.fit(x, x, batch_size=size * 64, epochs=3, verbose=0)
    parts = {
        "weights": model.weights,
        "gradients": model.trainable_weights,
        "optimizer state": model.optimizer.variables,
    }
    counted = {role: sum(it.value.nbytes for it in part) for role, part in parts.items()}
    print("counted", json.dumps(counted))

"""TensorFlow and Keras jobs, as those of in_torch.py."""

import json
import random

import keras
import numpy as np
import tensorflow as tf

from tracing.jobs.forking import serve


def retracing(leaks):
    weights = tf.Variable(tf.zeros((1024, 1024)))

    @tf.function
    def step(frame):
        with tf.init_scope():
            mask = tf.fill((1024, 1024), 2.0)
        return tf.reduce_sum(weights * mask)

    for frame in range(20):
        step(frame if leaks else frame % 4).numpy()  # retracing


def kept_gradients(leaks):
    weights, kept = tf.Variable(tf.zeros((1024, 1024))), []
    for step in range(40):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.ones((64 << step % 3, 1024)) @ weights)
        gradient = tape.gradient(loss, weights)  # kept_gradients
        kept.append(gradient if leaks else None)


def eager(leaks):
    """With no tf.function or tape to mark its steps, and inputs of many lengths."""
    weights, chance, kept = tf.zeros((1024, 1024)), random.Random(1), []
    for _ in range(400):
        x = tf.fill((chance.randrange(200, 600), 1024), 1.0)
        for _ in range(4):
            x = tf.tanh(x @ weights)
        kept = [*(kept if leaks else kept[-60:]), x]


def dense(depth):
    layers = [keras.layers.Dense(1024, "relu", kernel_initializer="zeros") for _ in range(depth)]
    return keras.Sequential([keras.Input((1024,)), *layers])  # sweep


def sweep(leaks):
    models = []
    for _ in range(7):
        models = [*models * leaks, dense(1)]
        models[-1].predict(np.zeros((4, 1024), "f4"), verbose=0)
        keras.backend.clear_session()


def convolutions():
    x = images = keras.Input((64, 64, 3))
    for filters in 32, 64, 128, 256:
        x = keras.layers.Conv2D(filters, 3, padding="same", kernel_initializer="zeros")(x)
        x = keras.layers.MaxPool2D()(keras.layers.ReLU()(keras.layers.BatchNormalization()(x)))
    return keras.Model(images, keras.layers.Dense(512)(keras.layers.Flatten()(x)))


def attention():
    x = tokens = keras.Input((128, 256))
    for _ in range(2):
        normal = keras.layers.LayerNormalization()(x)
        x += keras.layers.MultiHeadAttention(4, 64)(normal, normal)
        x += keras.layers.Dense(256)(keras.layers.Dense(1024, "gelu")(x))
    return keras.Model(tokens, x)


def train(name, size):
    """`name` is "xla", "graph", or "dynamic" for a graph that does not know its batch's size. It
    may end in "-convolutions" or "-attention". Prints what Keras counts."""
    mode, _, kind = name.partition("-")
    model = globals()[kind]() if kind else dense(6)
    rows = size if kind else size * 64
    x, y = (np.zeros((rows, *shape[1:]), "f4") for shape in (model.input_shape, model.output_shape))
    model.compile("adam", "mse", jit_compile=mode == "xla")
    specs = tuple(
        tf.TensorSpec((None if mode == "dynamic" else rows, *it.shape[1:])) for it in (x, y)
    )
    batches = (
        tf.data.Dataset.from_generator(lambda: [(x, y)], output_signature=specs).cache().repeat()
    )
    model.fit(batches, steps_per_epoch=8, verbose=0)
    state = model.optimizer.variables
    counted = {
        "weights": 4 * model.count_params(),
        "gradients": 4 * sum(int(np.prod(it.shape)) for it in model.trainable_weights),
        "optimizer state": 4 * sum(int(np.prod(it.shape)) for it in state),
    }
    print("counted", json.dumps(counted))


def clipped():
    """Clipping by their norm needs all the gradients at once. Prints those that a tape gives."""
    model, x = dense(6), np.zeros((64, 1024), "f4")
    model.layers[0].trainable = False
    model.compile(keras.optimizers.SGD(global_clipnorm=1), "mse", jit_compile=False)
    model.fit(x, x, batch_size=16, verbose=0)
    with tf.device("CPU:0"):
        twin = keras.models.clone_model(model)
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(twin(x))
        gradients = tape.gradient(loss, twin.trainable_weights)
    print("counted", json.dumps({"gradients": sum(it.numpy().nbytes for it in gradients)}))


def data_on_the_card():
    model, x = dense(1), tf.zeros((65536, 1024))
    model.compile("sgd", "mse", jit_compile=False)
    model.fit(x[:64], x[:64], batch_size=16, verbose=0)


if __name__ == "__main__":
    serve(globals())

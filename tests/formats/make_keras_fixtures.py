"""Saves small models with the installed Keras, with its outputs, as fixtures/keras-VERSION.zip.

The tests then need no Keras. Run it once in an environment of each version; Keras 1 and 2.2 need Python 3.6. With
TERCEL_TEST_DATA set, Keras 2.15 also records its outputs for the pretrained models there.
"""

import os
import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np
from keras import layers

VERSION = tuple(int(part) for part in keras.__version__.split(".")[:2])
MODERN = VERSION >= (2, 4)
random = np.random.RandomState(0)


def chain(x, *steps):
    for step in steps:
        x = step(x)
    return x


def fan(shape, *branches):
    """A model with an output for each branch: a layer, or a list of them."""
    x = layers.Input(shape)
    return keras.Model(x, [chain(x, *(branch if isinstance(branch, list) else [branch])) for branch in branches])


def convolutions():
    branches = [
        layers.Conv2D(3, (3, 2), activation="relu"),
        layers.Conv2D(3, (4, 3), strides=2, padding="same", use_bias=False),
        layers.Conv2D(3, (2, 3), dilation_rate=(3, 2), padding="same"),
        layers.Conv2D(3, 1, strides=3, padding="same", activation="softmax"),
        layers.DepthwiseConv2D(3, strides=2, padding="same", depth_multiplier=2),
        layers.SeparableConv2D(3, 3, padding="same", depth_multiplier=2, activation="tanh"),
        [layers.Reshape((-1, 8)), layers.Conv1D(2, 3, padding="causal", dilation_rate=2), layers.MaxPooling1D(3)],
        [layers.Reshape((3, 3, 8, 4)), layers.Conv3D(2, 2, padding="same"), layers.MaxPooling3D((1, 2, 2))],
    ]
    for size, stride in [(3, 2), (4, 2), (2, 3), (3, 1)]:
        branches += [layers.Conv2DTranspose(2, size, strides=stride, padding=padding) for padding in ["same", "valid"]]
    if MODERN:
        branches.append(layers.Conv2D(4, 3, groups=2))
        branches += [layers.Conv2DTranspose(2, 3, strides=2, padding="same", output_padding=extra) for extra in [0, 1]]
    return fan((9, 8, 4), *branches)


def geometry():
    branches = [
        layers.MaxPooling2D(),
        layers.MaxPooling2D(3, 2, padding="same"),
        layers.GlobalAveragePooling2D(),
        layers.GlobalMaxPooling2D(),
        layers.UpSampling2D((2, 3)),
        layers.UpSampling2D(2, interpolation="bilinear"),
        layers.ZeroPadding2D(((1, 0), (2, 3))),
        [layers.Cropping2D(((2, 0), (1, 3))), layers.Permute((3, 1, 2))],
        [layers.MaxPooling2D(), layers.Flatten(), layers.Dropout(0.5), layers.Dense(3), layers.RepeatVector(2)],
        layers.Flatten(data_format="channels_first"),
        [layers.MaxPooling2D(), layers.Dense(2)],
    ]
    # PyTorch, as Keras 3's back end, pads an average unlike TensorFlow, and its nearest pixel is another.
    if VERSION < (3, 0):
        branches.append(layers.AveragePooling2D(3, 2, padding="same"))
    if VERSION[0] == 2 and MODERN:
        branches.append(layers.Resizing(5, 11, interpolation="nearest"))
    if MODERN:
        branches += [layers.Resizing(5, 11), layers.GlobalAveragePooling2D(keepdims=True)]
    if VERSION >= (3, 0):
        first = {"data_format": "channels_first"}
        branches.append([layers.Conv2D(2, 2, **first), layers.BatchNormalization(axis=1), layers.MaxPooling2D(**first)])
    return fan((7, 6, 3), *branches)


def activations():
    names = ["relu", "sigmoid", "tanh", "elu", "selu", "softplus", "softsign", "hard_sigmoid", "softmax"]
    names += ["exponential", "swish", "gelu", "mish"] if MODERN else []
    names += ["relu6", "leaky_relu", "hard_silu", "log_softmax"] if VERSION >= (3, 0) else []
    branches = [layers.Activation(name) for name in names] + [
        layers.ReLU(0.5),
        layers.ReLU(1.0, 0.25, 0.5),
        layers.LeakyReLU(),
        layers.LeakyReLU(0.1),
        layers.ELU(0.5),
        layers.PReLU(),
        layers.PReLU(shared_axes=[1, 2]),
        layers.Softmax(axis=1),
        layers.BatchNormalization(),
        layers.BatchNormalization(scale=False, epsilon=0.1),
        layers.BatchNormalization(center=False, axis=1),
    ]
    if MODERN:
        branches += [
            layers.LayerNormalization(),
            layers.LayerNormalization(scale=False),
            layers.Normalization(),
            layers.Normalization(mean=[1, 2, 3], variance=[4, 5, 6], invert=True),
            layers.Rescaling(0.5, -1),
            layers.Rescaling([1, 2, 3]),
            layers.Dense(2, activation=layers.LeakyReLU(0.2)),
            layers.RandomFlip(),
        ]
    # After a pooling, the importer holds the channels second.
    x = layers.Input((4, 4, 3))
    pooled = layers.MaxPooling2D()(x)
    return keras.Model(x, [branch(pooled) for branch in branches])


def merges():
    a, b, gains = layers.Input((4, 5, 3)), layers.Input((4, 5, 3)), layers.Input((3,))
    c = layers.Conv2D(3, 1)(a)
    kinds = [layers.Add, layers.Multiply, layers.Average, layers.Maximum, layers.Minimum, layers.Concatenate]
    outputs = [kind()([a, c, b]) for kind in kinds]
    outputs += [layers.Subtract()([b, c]), layers.Concatenate(axis=1)([c, b]), layers.Multiply()([c, gains])]
    if MODERN:
        outputs += [(c / 4.0 - 1.0) * b + a, 2.0 - c]
    return keras.Model([a, b, gains], outputs)


def nested():
    """Models within models, frozen in part, and layers that are called twice."""
    frozen = layers.Dense(4, trainable=False)
    stack = keras.Sequential([layers.Dense(4, input_shape=(4,)), layers.BatchNormalization(), frozen, layers.Dense(4)])
    inner_input = layers.Input((4,))
    hidden = chain(inner_input, layers.BatchNormalization(), stack, layers.Dense(4, activation="tanh"))
    inner = keras.Model(inner_input, [hidden, layers.Dense(4)(hidden)])
    a, b = layers.Input((4,)), layers.Input((4,))
    shared = layers.Dense(4)
    first, second = inner(shared(a))
    third, fourth = inner(shared(layers.Add()([first, b])))
    return keras.Model([a, b], [fourth, second, layers.Dense(2)(third)])


def sequences():
    branches = [
        layers.LSTM(3),
        layers.LSTM(3, return_sequences=True, go_backwards=True, recurrent_activation="hard_sigmoid"),
        layers.GRU(3, reset_after=True, return_sequences=True),
        layers.GRU(3, reset_after=False, activation="relu"),
        layers.SimpleRNN(3, use_bias=False),
        layers.Bidirectional(layers.LSTM(2, return_sequences=True)),
        layers.Bidirectional(layers.GRU(2), merge_mode="sum"),
        layers.TimeDistributed(keras.Sequential([layers.Dense(2, input_shape=(4,)), layers.BatchNormalization()])),
    ]
    x = layers.Input((5, 4))
    return keras.Model(x, [branch(x) for branch in branches] + list(layers.LSTM(2, return_state=True)(x))[1:])


def donkey_linear():
    """The shape of Donkey Car's default pilot, narrower."""
    image = layers.Input((24, 32, 3), name="img_in")
    x = layers.Cropping2D(((4, 0), (0, 0)))(image)
    for filters, size, stride in [(3, 5, 2), (4, 3, 2), (4, 3, 1)]:
        x = layers.Dropout(0.2)(layers.Conv2D(filters, size, strides=stride, activation="relu")(x))
    x = chain(x, layers.Flatten(), layers.Dense(8, activation="relu"))
    return keras.Model(image, [layers.Dense(1, name="angle")(x), layers.Dense(5, activation="softmax")(x)])


def donkey_recurrent():
    each = [layers.Conv2D(3, 3, strides=2, activation="relu"), layers.MaxPooling2D(), layers.Flatten(), layers.Dense(6)]
    steps = [layers.TimeDistributed(each[0], input_shape=(3, 12, 16, 3)), *map(layers.TimeDistributed, each[1:])]
    return keras.Sequential([*steps, layers.LSTM(4, return_sequences=True), layers.LSTM(4), layers.Dense(2)])


def with_lambda():
    def centre(x):
        return x / 127.5 - 1

    if MODERN:  # The saved code names its file; keep the folder out of the fixtures.
        centre.__code__ = centre.__code__.replace(co_filename=Path(__file__).name)
    centre.__name__ = "<lambda>"
    scale = layers.Lambda(centre, input_shape=(4, 4, 3), name="scale")
    return keras.Sequential([scale, layers.Flatten(), layers.Dense(2)])


def keras_1():
    models = keras.models
    x = layers.Input((9, 8, 3))
    stack = models.Sequential([layers.Convolution2D(4, 3, 3, border_mode="same", input_shape=(9, 8, 3))])
    stack.add(layers.BatchNormalization())
    stack.add(layers.AtrousConvolution2D(3, 3, 3, atrous_rate=(2, 2), border_mode="same", bias=False))
    y = stack(x)
    outputs = [layers.merge([x, y], mode=mode) for mode in ["sum", "mul", "ave", "max", "concat"]]
    outputs.append(chain(y, layers.ZeroPadding2D((1, 2)), layers.MaxPooling2D(), layers.LeakyReLU(0.1)))
    outputs.append(chain(y, layers.Cropping2D(((1, 2), (2, 1))), layers.UpSampling2D(), layers.PReLU()))
    outputs.append(chain(y, layers.Convolution2D(2, 3, 2, subsample=(2, 2)), layers.Flatten(), layers.Dense(3)))
    outputs.append(chain(y, layers.Convolution2D(2, 3, 2, dim_ordering="th"), layers.Flatten()))
    return models.Model(x, outputs)


def record(model, shapes, path):
    inputs = [random.normal(size=shape).astype(np.float32) for shape in shapes]
    outputs = model.predict(inputs if len(inputs) > 1 else inputs[0], verbose=0)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    arrays = {f"input{index}": array for index, array in enumerate(inputs)}
    np.savez(str(path), **arrays, **{f"output{index}": array for index, array in enumerate(outputs)})


def save(make, folder):
    model = make()
    for weight in model.weights:
        shape = tuple(int(size) for size in weight.shape)
        # Sixteenths compress well.
        value = random.randint(-8, 9, shape) / 16
        value = np.abs(value) + 0.5 if "variance" in weight.name or "std" in weight.name else value
        if MODERN:
            weight.assign(value.astype(np.int64 if "count" in weight.name else np.float32))
        else:
            keras.backend.set_value(weight, value)
    for layer in model.layers:
        if hasattr(layer, "finalize_state"):  # Normalization keeps a copy of its weights.
            layer.finalize_state()
    record(model, [(2, *map(int, x.shape[1:])) for x in model.inputs], folder / make.__name__)
    for extension in [".h5", ".keras"] if MODERN else [".h5"]:
        model.save(str(folder / (make.__name__ + extension)))


def record_pretrained(models, folder):
    nanoflownet = keras.models.load_model(models / "nanoflownet/nanoflownet.h5", compile=False)
    record(nanoflownet, [(1, 48, 64, 2)], folder / "nanoflownet")
    # No later Keras reads Keras 1's architecture, but the weights load.
    steps = [layers.Rescaling(1 / 127.5, -1, input_shape=(66, 200, 3))]
    for filters, size, stride in [(24, 5, 2), (36, 5, 2), (48, 5, 2), (64, 3, 1), (64, 3, 1)]:
        steps.append(layers.Conv2D(filters, size, strides=stride, activation="elu"))
    steps += [layers.Flatten(), *(layers.Dense(units, activation="elu") for units in [100, 50, 10]), layers.Dense(1)]
    pilotnet = keras.Sequential(steps)
    pilotnet.load_weights(models / "pilotnet/model.h5")
    image = (np.arange(66 * 200 * 3) * 7 % 251).astype(np.float32).reshape(1, 66, 200, 3)
    np.savez(folder / "pilotnet", input0=image, output0=pilotnet.predict(image, verbose=0))


def main():
    makers = [convolutions, geometry, activations, merges, nested, sequences, donkey_linear, donkey_recurrent]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for make in [keras_1] if VERSION[0] == 1 else [*makers, with_lambda]:
            save(make, folder)
        if VERSION == (2, 15) and os.environ.get("TERCEL_TEST_DATA"):
            record_pretrained(Path(os.environ["TERCEL_TEST_DATA"]) / "models", folder)
        archive = Path(__file__).parent / "fixtures" / f"keras-{VERSION[0]}.{VERSION[1]}.zip"
        with zipfile.ZipFile(str(archive), "w", zipfile.ZIP_LZMA) as fixtures:
            for path in sorted(folder.iterdir()):
                fixtures.write(str(path), path.name)


if __name__ == "__main__":
    main()

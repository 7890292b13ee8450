"""Exports a Keras text classifier with tf2onnx. Its LSTMs mask their padding, so each becomes a Loop.

It runs in an environment of its own, which has TensorFlow.
"""

import sys

import tensorflow as tf
import tf2onnx
import tf_keras as keras


def export(path: str) -> None:
    keras.utils.set_random_seed(0)
    network = keras.Sequential(
        [
            keras.layers.Embedding(1000, 64, mask_zero=True),
            keras.layers.Bidirectional(keras.layers.LSTM(128, return_sequences=True)),
            keras.layers.LSTM(128),
            keras.layers.Dense(10),
        ]
    )
    signature = [tf.TensorSpec((None, None), tf.int32, name="tokens")]
    function = tf.function(network.call, input_signature=signature)
    tf2onnx.convert.from_function(function, signature, opset=17, output_path=path)


if __name__ == "__main__":
    export(sys.argv[1])

"""Keras and TFRS models. Nothing else imports TensorFlow."""

"""Embedding, detection and `identify`, beside OpenCV 4 and 5 and face_recognition."""

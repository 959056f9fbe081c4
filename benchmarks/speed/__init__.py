"""Every speed target: beside OpenCV 4 and 5 and face_recognition, and the daemon's own costs."""

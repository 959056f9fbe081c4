"""Sources of frames: files, folders, and live cameras that reconnect."""

from edge.cameras.files import folder_frames, video_frames
from edge.cameras.frame import CameraError, Frame

__all__ = ["CameraError", "Frame", "folder_frames", "video_frames"]

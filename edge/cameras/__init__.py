"""Sources of frames: files, folders, and live cameras that reconnect."""

from edge.cameras.files import folder_frames, video_frames
from edge.cameras.frame import CameraError, Frame
from edge.cameras.settings import CameraSettings
from edge.cameras.sources import Camera, open_camera

__all__ = ["Camera", "CameraError", "CameraSettings", "Frame", "folder_frames", "open_camera", "video_frames"]

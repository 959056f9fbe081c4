"""Stands in for `rpicam-vid` and `gst-launch-1.0`: `stand_in.py FOLDER PROGRAM ARGUMENT...`.

It plays FOLDER/sensor in the format that the real program would write for these arguments, quirks included. FFmpeg
makes the bytes, so that they owe nothing to the code that reads them.
"""

import argparse
import os
import re
import sys
from pathlib import Path


def rpicam_vid(arguments: list[str]) -> list[str]:
    parser = argparse.ArgumentParser()
    for flag in ("-n", "--flush"):
        parser.add_argument(flag, action="store_true", required=True)
    for name, default in (("-t", 5000), ("-v", 1), ("--width", 640), ("--height", 480), ("--framerate", 30)):
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--codec", choices=["yuv420"], required=True)
    parser.add_argument("-o", choices=["-"], required=True)
    given = parser.parse_args(arguments)
    stride = -(-given.width // 128) * 128
    picture = f"fps={given.framerate},scale={given.width}:{given.height},pad={stride}:ih"
    return [*(["-t", str(given.t / 1000)] if given.t else []), "-vf", picture, "-pix_fmt", "yuvj420p", "pipe:1"]


def gst_launch(arguments: list[str]) -> list[str]:
    pipeline = re.fullmatch(
        r"(?:-q )?nvarguscamerasrc ! video/x-raw\(memory:NVMM\),\S*framerate=(\d+)/1 ! nvvidconv "
        r"! video/x-raw,format=BGRx,width=(\d+),height=(\d+) ! fdsink fd=(\d+)(?: sync=false)?",
        " ".join(arguments),
    )
    if not pipeline:
        sys.exit("WARNING: erroneous pipeline")
    rate, width, height, descriptor = pipeline.groups()
    print("GST_ARGUS: Creating output stream", flush=True)  # even with -q
    return ["-vf", f"fps={rate},scale={width}:{height}", "-pix_fmt", "bgr0", f"pipe:{descriptor}"]


def main() -> None:
    folder, program, *arguments = sys.argv[1:]
    output = rpicam_vid(arguments) if program == "rpicam-vid" else gst_launch(arguments)
    sensor = Path(folder, "sensor")
    if not sensor.exists():
        sys.exit("ERROR: *** no cameras available ***")
    Path(folder, "pid").write_text(str(os.getpid()))
    source = ["-nostdin", "-v", "error", "-re", "-stream_loop", "-1", "-threads", "1", "-i", str(sensor)]
    os.execvp("ffmpeg", ["ffmpeg", *source, "-f", "rawvideo", *output])


if __name__ == "__main__":
    main()

"""Stands in for `rpicam-vid` and `gst-launch-1.0`: `stand_in.py FOLDER PROGRAM ARGUMENT...`.

It plays FOLDER/sensor in the format that the real program would write for these arguments, quirks included. FFmpeg
makes the bytes, so that they owe nothing to the code that reads them.
"""

import argparse
import ctypes
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

LISTING = """Available cameras
-----------------
0 : imx708 [4608x2592 10-bit RGGB] (/base/soc/i2c0mux/i2c@1/imx708@1a)
    Modes: 'SRGGB10_CSI2P' : 1536x864 [120.13 fps - (768, 432)/3072x1728 crop]
                             2304x1296 [56.03 fps - (0, 0)/4608x2592 crop]
                             4608x2592 [14.35 fps - (0, 0)/4608x2592 crop]
"""


def rpicam_vid(arguments: list[str]) -> list[str]:
    if arguments == ["--list-cameras"]:
        print(LISTING)
        sys.exit()
    parser = argparse.ArgumentParser()
    for flag in ("-n", "--flush"):
        parser.add_argument(flag, action="store_true", required=True)
    for name, default in (("-t", 5000), ("-v", 1), ("--width", 640), ("--height", 480), ("--framerate", 30)):
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--codec", choices=["yuv420"], required=True)
    parser.add_argument("-o", choices=["-"], required=True)
    parser.add_argument("--mode", choices=["1536:864", "2304:1296", "4608:2592"], default="1536:864")
    given = parser.parse_args(arguments)
    stride = -(-given.width // 128) * 128
    view = "crop=iw*2/3:ih*2/3," if given.mode == "1536:864" else ""
    picture = f"{view}fps={given.framerate},scale={given.width}:{given.height},pad={stride}:ih"
    return [*(["-t", str(given.t / 1000)] if given.t else []), "-vf", picture, "-pix_fmt", "yuvj420p", "pipe:1"]


def gst_launch(arguments: list[str]) -> list[str]:
    pipeline = re.fullmatch(
        r"(?:-q )?(?:-e )?nvarguscamerasrc ! video/x-raw\(memory:NVMM\),\S*framerate=(\d+)/1 ! nvvidconv "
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
    command = ["ffmpeg", *source, "-f", "rawvideo", *output]
    if program == "rpicam-vid":
        os.execvp("ffmpeg", command)
    # A Jetson's camera is handed back only by a pipeline that had -e and SIGINT, and could write its last frames.
    Path(folder, "busy").touch()
    with subprocess.Popen(command, close_fds=False, preexec_fn=die_with_parent) as player:
        Path(folder, "pid").write_text(str(player.pid))
        signal.signal(signal.SIGINT, lambda number, _: player.send_signal(number))
    if "-e" in arguments and player.returncode == 255:  # FFmpeg's status when it was interrupted
        Path(folder, "busy").unlink()


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG


if __name__ == "__main__":
    main()

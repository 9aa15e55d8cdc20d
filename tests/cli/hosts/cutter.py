#!/usr/bin/env python3
"""Relays standard streams to a command, and cuts the link when a test asks.

usage: cutter.py FOLDER COMMAND...

While FOLDER/down exists it does not connect. Once it has read the text in FOLDER/before it
ends without passing that on; with FOLDER/after it passes it on, and ends when the answer
begins. Either file is then renamed to `down`. FOLDER/pid names it.
"""
import os
import subprocess
import sys
import threading
from pathlib import Path

folder = Path(sys.argv[1])
if (folder / "down").exists():
    print("no route to it", file=sys.stderr)
    sys.exit(255)
far = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
(folder / "pid").write_text(str(os.getpid()))
doomed = threading.Event()


def is_due(name, data):
    try:
        return (folder / name).read_bytes() in data
    except FileNotFoundError:
        return False


def cut(name):
    (folder / name).rename(folder / "down")
    os._exit(255)


def ask():
    while data := os.read(0, 65536):
        if is_due("before", data):
            cut("before")
        if is_due("after", data):
            doomed.set()
        far.stdin.write(data)
        far.stdin.flush()
    far.stdin.close()


threading.Thread(target=ask, daemon=True).start()
while data := far.stdout.read1():
    if doomed.is_set() and b"HTTP/1.1 200 OK\r\ncontent-type: application/json" in data:
        cut("after")
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
os._exit(far.wait())

#!/usr/bin/env python3
"""Two network namespaces, 10.9.0.1 and 10.9.0.2, with 100 ms for a round trip between them.

usage: wire.py FILE

It prints a process of each, and serves until its input closes. While FILE exists, every
packet is dropped. It needs root.
"""
import asyncio
import fcntl
import os
import struct
import subprocess
import sys

TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


def end(number):
    holder = subprocess.Popen(["unshare", "-n", "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    holder.stdout.readline()
    device, name = os.open("/dev/net/tun", os.O_RDWR), f"wire{os.getpid()}"
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", name.encode(), TUN_WITHOUT_HEADER))
    subprocess.run(["ip", "link", "set", name, "netns", str(holder.pid)], check=True)
    setup = f"ip address add 10.9.0.{number}/24 dev {name}; ip link set {name} up mtu 16000; ip link set lo up"
    subprocess.run(["nsenter", "-n", "-t", str(holder.pid), "sh", "-ec", setup], check=True)
    return holder, device


def carry(source, target):
    packet = os.read(source, 65536)
    if not os.path.exists(sys.argv[1]):
        loop.call_later(0.05, os.write, target, packet)


(near, one), (far, other) = end(1), end(2)
print(near.pid, far.pid, flush=True)
loop = asyncio.new_event_loop()
loop.add_reader(one, carry, one, other)
loop.add_reader(other, carry, other, one)
loop.add_reader(0, loop.stop)
loop.run_forever()

"""Runs a command on a pseudo-terminal of the given width, and relays its keys and screen through standard input and output."""

import fcntl
import os
import pty
import select
import struct
import sys
import termios

width, *command = sys.argv[1:]
pid, terminal = pty.fork()
if pid == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 50, int(width), 0, 0))
    os.execv(command[0], command)

while True:
    source = select.select([0, terminal], [], [])[0][0]
    try:
        data = os.read(source, 4096)
    except OSError:
        data = b""
    if not data:
        break
    os.write(terminal if source == 0 else 1, data)

# When the keys end first, this is the window being closed.
if source == 0:
    os.close(terminal)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) % 256)

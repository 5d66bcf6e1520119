"""Measures the peak memory of a session and its workers from /proc."""

import os
import threading
from collections.abc import Callable
from pathlib import Path

from harness import MEGABYTE, Session

INTERVAL_SECONDS = 0.02


def private_bytes(pid: int) -> int:
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("RssAnon:"))


def all_shared_bytes() -> int:
    """This has query memory, but also the part of the buffer pool that has been touched."""
    lines = Path("/proc/meminfo").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Shmem:"))


def dynamic_shared_bytes() -> int:
    """The only shared memory that a load allocates."""
    usage = os.statvfs("/dev/shm")
    return (usage.f_blocks - usage.f_bfree) * usage.f_frsize


def peak_megabytes(
    session: Session, work: Callable[[], object], shared_bytes: Callable[[], int]
) -> float:
    """The most that private and shared memory grow by while the session works."""
    leader = session.connection.info.backend_pid
    watcher = Session("public")
    team = f"SELECT pid FROM pg_stat_activity WHERE {leader} IN (pid, leader_pid)"
    done = threading.Event()

    def in_use() -> int:
        return shared_bytes() + sum(private_bytes(pid) for (pid,) in watcher.run(team))

    def watch() -> None:
        while not done.wait(INTERVAL_SECONDS):
            samples.append(in_use())

    samples = [in_use()]
    thread = threading.Thread(target=watch)
    thread.start()
    try:
        work()
    finally:
        done.set()
        thread.join()
        watcher.connection.close()
    return (max(samples) - samples[0]) / MEGABYTE

import subprocess
import sys

import lab
import pytest
from filelock import FileLock, Timeout

from reflectornn.workers import core_count

PARENT = """
import time
from filelock import FileLock
from reflectornn.workers import in_parallel

def work(name):
    with FileLock(name):
        open(name + ".held", "w").close()
        time.sleep(60)

if __name__ == "__main__":
    list(in_parallel(work, [("a",), ("b",)]))
"""


@pytest.mark.skipif(core_count() < 2, reason="With one core there are no workers")
def test_workers_end_with_a_killed_parent(tmp_path):
    (tmp_path / "parent.py").write_text(PARENT)
    with subprocess.Popen([sys.executable, "parent.py"], cwd=tmp_path, stderr=subprocess.DEVNULL) as parent:
        lab.until(lambda: len(list(tmp_path.glob("*.held"))) == 2)
        with pytest.raises(Timeout):
            FileLock(tmp_path / "a").acquire(0)
        parent.kill()
    for name in "ab":
        with FileLock(tmp_path / name).acquire(10) as lock:
            assert lock.is_locked

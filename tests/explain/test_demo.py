import subprocess
import sys
from pathlib import Path


def test_the_demo_shows_all_four_jobs(tmp_path, private_folders):
    demo = Path(__file__).parents[2] / "scripts" / "demo.py"
    done = subprocess.run([sys.executable, demo], cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    _, _, line, first, warning, explained, bug, learned, later, status = done.stdout.split("\n== ")
    assert "**Why this line** · A payment that times out may still go through" in line
    assert "guarded by `test_charge_sends_key`" in line
    assert "Send an idempotency key" in first
    assert "type hints" not in first
    assert "This drops `idempotency_key=order_id`" in warning
    assert "[Run]" in explained
    assert "The likely cause is `bulk_discount`" in explained
    assert "+    if quantity < 10:" in explained
    assert "*unconfirmed*" in bug
    assert "MAX_ATTEMPTS" in learned
    assert "**" in later
    assert ".backstory/memory/episodic" not in status
    assert ".backstory/memory/long-term" in status
    assert not list(private_folders.iterdir())

"""Replays what NVML answered on a real H200."""

import json
from pathlib import Path
from types import SimpleNamespace

import pynvml

RECORDINGS = Path(__file__).parents[1] / "fixtures" / "gpu"


def trace(name):
    return [json.loads(line) for line in (RECORDINGS / f"{name}.jsonl").read_text().splitlines()]


def replay(monkeypatch, cards):
    """Each card maps calls to values, errors or functions, in place of the idle card's."""
    recorded = json.loads((RECORDINGS / "nvml-calls.json").read_text())

    def answer(name):
        def call(card=None, *_):
            value = (card or {}).get(name, recorded.get(name, {}).get("value"))
            value = value() if callable(value) else value
            if isinstance(value, Exception):
                raise value
            return SimpleNamespace(**value) if isinstance(value, dict) else value

        return call

    for name in [*recorded, "nvmlInit", "nvmlShutdown", "nvmlDeviceGetUUID"]:
        monkeypatch.setattr(pynvml, name, answer(name))
    handles = [{"nvmlDeviceGetUUID": f"GPU-{i}abc", **card} for i, card in enumerate(cards)]
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: len(cards))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", handles.__getitem__)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def held_by(*pids):
    return {"nvmlDeviceGetComputeRunningProcesses": [SimpleNamespace(pid=pid) for pid in pids]}

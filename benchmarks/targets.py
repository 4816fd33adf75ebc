"""Prints a figure beside its target."""


def report(name: str, figure: str, target: str, met: bool) -> bool:
    print(f"{name:<28}{figure:<50}{target:<16}{'met' if met else 'MISSED'}", flush=True)
    return met

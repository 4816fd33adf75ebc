"""An import tree as an outline to read: the costliest first, with the small modules summed."""

from collections import defaultdict
from dataclasses import dataclass, field

from runners.verdicts.artifacts.import_tree import ImportTree
from runners.verdicts.startup.evidence import counted

# Browsers flatten elements that are nested much deeper.
_MOST_DEPTH = 60


@dataclass(frozen=True)
class Branch:
    name: str
    # With everything that it loaded, and as a share of all imports.
    seconds: float
    share: float
    own: bool = False
    # The project's line that asked for it, as `file:line`. Empty where a dependency asked.
    place: str = ""
    # Whether it stands for several modules, each too small to show.
    summed: bool = False
    children: list["Branch"] = field(default_factory=list)


def outline(tree: ImportTree, least_share: float) -> list[Branch]:
    """The first imports, each with the modules below it that took `least_share` or more."""
    totals = tree.cumulative()
    whole = tree.seconds or 1
    sizes = [1] * len(totals)
    below = defaultdict(list)
    for index in reversed(range(len(totals))):
        below[parent := tree.modules[index].parent].append(index)
        if parent >= 0:
            sizes[parent] += sizes[index]

    def branches(parent: int, depth: int) -> list[Branch]:
        shown, small, untimed = [], [], 0
        for index in sorted(below[parent], key=lambda index: (-totals[index], index)):
            module, share = tree.modules[index], totals[index] / whole
            if parent < 0 and not totals[index]:  # Python loaded it before the probe could start.
                untimed += sizes[index]
                continue
            if share < least_share or depth >= _MOST_DEPTH:
                small.append(index)
                continue
            children = branches(index, depth + 1)
            own = tree.owns(module.name)
            shown.append(
                Branch(module.name, totals[index], share, own, module.place, False, children)
            )
        if small:
            seconds, count = sum(totals[i] for i in small), sum(sizes[i] for i in small)
            name = counted(count, "smaller module")
            shown.append(Branch(name, seconds, seconds / whole, summed=True))
        if untimed:
            name = f"{counted(untimed, 'module')} of Python's own start, not timed"
            shown.append(Branch(name, 0, 0, summed=True))
        return shown

    return branches(-1, 0)

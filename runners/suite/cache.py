"""The `cache` key, and the variables through which Pacewatch enforces it."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from runners.suite.fields import Variables

Cache = Literal["warm", "cold"]

# Each variable, and the folder that it is pointed at.
CACHE_FOLDERS = {
    "PYTHONPYCACHEPREFIX": "bytecode",
    "VLLM_CACHE_ROOT": "vllm",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TORCH_EXTENSIONS_DIR": "torch-extensions",
    "TRITON_CACHE_DIR": "triton",
    "CUDA_CACHE_PATH": "cuda",
    "FLASHINFER_WORKSPACE_BASE": "flashinfer",
    "NUMBA_CACHE_DIR": "numba",
}
CACHE_SWITCHES = frozenset(
    {
        "PYTHONDONTWRITEBYTECODE",
        "VLLM_DISABLE_COMPILE_CACHE",
        "TORCHINDUCTOR_FORCE_DISABLE_CACHES",
        "CUDA_CACHE_DISABLE",
    }
)


def _leave_caches_alone(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if name in CACHE_FOLDERS or name in CACHE_SWITCHES:
            raise ValueError(f'Pacewatch controls {name}; choose cache = "warm" or "cold" instead')
    return variables


VariablesBesideCache = Annotated[Variables, AfterValidator(_leave_caches_alone)]

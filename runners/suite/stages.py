"""The stages of a request's time to its first token, and the stack frames that show each."""

from typing import Literal, get_args

Stage = Literal[
    "media_fetch", "media_decode", "hashing", "processor", "transfer", "queue", "encoder", "prefill"
]
STAGES: tuple[Stage, ...] = get_args(Stage)
# The stages that run on the GPU, where there is one.
IN_THE_MODEL: tuple[Stage, ...] = ("encoder", "prefill")
# Not a stage: a stack with such a frame spins or idles while it waits for another process.
WAITING: Literal["waiting"] = "waiting"

# Each is searched for in `FILE:FUNCTION`. The innermost frame that matches decides.
VLLM_STAGES: dict[Stage | Literal["waiting"], str] = {
    "media_fetch": r"vllm/connections\.py|vllm/multimodal/media/connector\.py|^aiohttp/"
    r"|vllm/multimodal/utils\.py:(fetch_|_?load_)",
    "media_decode": r"vllm/multimodal/(media/)?(video|image|audio)(\.py|_decoders/)",
    "hashing": r"vllm/multimodal/hasher\.py",
    "processor": r"vllm/(multimodal/processing|renderers/|inputs/preprocess)|vllm/.*chat_utils",
    "transfer": r"vllm/v1/serial_utils\.py|:preprocess_add_request$",
    "encoder": r":_?execute_mm_encoder$",
    WAITING: r"shm_broadcast\.py:(acquire_|wait|spin)|:sched_yield$|:_process_input_queue$"
    r"|zmq/utils/garbage\.py:run$",
}

"""Advice suits the program, and what it was doing."""

import pytest

from explain.explaining import GIB, answer, log

FULL = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {} GiB. GPU 0 has a total "
    "capacity of 24.00 GiB of which 9.00 MiB is free. Of the allocated memory 23.00 GiB is "
    "allocated by PyTorch, and 9.00 MiB is reserved by PyTorch but unallocated.\n"
)
HANDLING = "\nDuring handling of the above exception, another exception occurred:\n\n"
NO_BUFFER = "ggml_backend: allocating 900.00 MiB on device 0: cudaMalloc failed: out of memory\n"


def failure(*frames, gib="1.00"):
    places = (frame.split(":") for frame in frames)
    lines = (f'  File "/env/{path}", line 7, in {name}\n    pass\n' for path, name in places)
    return f"Traceback (most recent call last):\n{''.join(lines)}{FULL.format(gib)}"


def advice(found):
    return " ".join(f"{fix['text']} {fix['code']}" for fix in found["fixes"])


TRAIN = "transformers/trainer.py:train"
CASES = [
    (failure("vllm/a.py:create_weights"), "vllm", "loading", "--quantization"),
    (failure("vllm/a.py:profile_run", "vllm/a.py:execute_model"), "vllm", "warming-up", "-seqs"),
    (failure("vllm/a.py:execute_model"), "vllm", "inferring", "--gpu-memory-utilization 0.8"),
    (failure("sglang/a.py:forward"), "sglang", None, "--mem-fraction-static 0.7"),
    ("Not enough memory. Do increase --mem-fraction-static", "sglang", None, "static 0.92"),
    (failure("text_generation_server/a.py:f"), "text-generation-inference", None, "prefill"),
    (failure("comfy/a.py:load_models_gpu", "diffusers/a.py:f"), "comfyui", "loading", "fp8"),
    ("Node Type: VAEDecode\n" + failure("comfy/a.py:f"), "comfyui", "decoding", "Tiled"),
    (failure("stable-diffusion-webui/a.py:f"), "stable-diffusion-webui", None, "smaller images"),
    (failure(TRAIN), "trainer", "training", "per_device_train_batch_size"),
    (failure(TRAIN, "a.py:evaluate", "a.py:generate"), "trainer", "evaluating", "per_device_eval"),
    (failure(TRAIN, "torch/optim/adamw.py:step"), "trainer", "optimizing", "adafactor"),
    (failure("vllm/a.py:load_model") + failure(TRAIN), "trainer", "training", "TrainingArg"),
    (failure("transformers/a.py:from_pretrained"), "transformers", "loading", "device_map"),
    (failure("diffusers/a.py:__call__"), "diffusers", None, "enable_model_cpu_offload"),
    (
        failure("torch/optim/sgd.py:step", "lightning/pytorch/a.py:training_step"),
        *("lightning", "training", "accumulate_grad_batches"),
    ),
    (failure("ultralytics/a.py:train"), "ultralytics", "training", "imgsz"),
    (NO_BUFFER, "ggml", None, "smaller model"),
    (NO_BUFFER + "llama_model_load: error loading model", "llama.cpp", "loading", "gpu-layers"),
    (
        NO_BUFFER + "llama_kv_cache: failed to allocate buffer for kv cache",
        *("llama.cpp", "caching", "--ctx-size"),
    ),
    ("ollama[1]: llama_model_load:\n" + NO_BUFFER, "ollama", None, "num_gpu"),
    ("onnxruntime: failed to allocate 4096 bytes", "onnxruntime", None, "threads"),
    (
        "onnxruntime: Available memory of 0 is smaller than requested bytes of 4096",
        *("onnxruntime", None, "gpu_mem_limit"),
    ),
    ("XGBoostError: cuda: out of memory", "xgboost", None, "QuantileDMatrix"),
    ("[TRT] [E] Error Code 2: OutOfMemory", "tensorrt", None, "engine"),
    ("std::bad_alloc: rmm/mr/a.hpp: out of memory", "rapids", None, "partitions"),
    ("CUDA failed with error out of memory", "ctranslate2", None, "int8"),
    # These name a program that is not the one that failed.
    (failure("envs/vllm/lib/a.py:train"), None, "training", "DataLoader"),
    ("/env/vllm/a.py:3: UserWarning\n" + failure("a.py:train"), None, "training", "DataLoader"),
    ("onnxruntime is ready\n" + failure("a.py:train"), None, "training", "DataLoader"),
    # And these a phase.
    (failure("a.py:validate_inputs", "a.py:pretrain"), None, None, "DataLoader"),
    (failure("a.py:load_model").split("torch.")[0] + failure("a.py:f"), None, None, "DataLoader"),
]


@pytest.mark.parametrize(("text", "program", "phase", "first_fix"), CASES, ids=range(len(CASES)))
def test_the_first_fix_is_in_the_programs_terms(text, program, phase, first_fix):
    found = answer(text)
    assert (found["program"], found["phase"]) == (program, phase)
    assert first_fix in advice({"fixes": found["fixes"][:1]})
    if program in ("vllm", "sglang", "comfyui", "llama.cpp", "ollama"):
        assert not any(word in advice(found) for word in ("DataLoader", "train.py", "no_grad"))


@pytest.mark.parametrize(
    "frame", ["a.py in evaluate(x)", "a.py:7, in Model.evaluate(self)", "| a.py:7 in evaluate |"]
)
def test_the_frames_of_notebooks_and_of_rich_are_read(frame):
    assert answer(f"{frame}\n{FULL.format(1)}")["phase"] == "evaluating"


def test_vllm_is_told_the_share_and_the_length_that_fit():
    crowded = answer(
        "Free memory on device (12.5/16.0 GiB) on startup is less than desired GPU memory "
        "utilization (0.9, 14.4 GiB)."
    )
    assert (crowded["cause"], crowded["card_free_bytes"]) == ("device-occupied", 12.5 * GIB)
    assert crowded["fixes"][0]["code"].endswith("--gpu-memory-utilization 0.76")
    short = answer(
        "max seq len (9000), (8.00 GiB KV cache is needed, which is larger than the available KV "
        "cache memory (2.00 GiB). The estimated maximum model length is 2240."
    )
    assert (short["requested_bytes"], short["available_bytes"]) == (8 * GIB, 2 * GIB)
    assert short["fixes"][0]["code"].endswith("--max-model-len 2240")
    sized = answer(
        "ValueError: max seq len (32768), (8.00 GiB KV cache is needed, which is larger than the "
        "available KV cache memory (2.00 GiB)."
    )
    assert 7000 < int(sized["fixes"][0]["code"].split("--max-model-len")[1]) < 8192


@pytest.mark.parametrize(
    ("text", "suspect"),
    [
        (failure("a.py:validate"), "no-grad-missing"),
        (failure("torch/utils/_contextlib.py:decorate_context", "a.py:validate"), None),
        (failure("a.py:f") + HANDLING + failure("a.py:f", gib="0.50"), "retry-in-except"),
        (failure("a.py:f") + HANDLING + failure("a.py:f"), None),
        ("KeyError: 1\n" + HANDLING + failure("a.py:f"), None),
        (failure("optuna/study.py:optimize", "a.py:train"), "garbage"),
    ],
)
def test_a_habit_is_suspected_only_on_evidence(text, suspect):
    assert answer(text)["suspect"] == suspect


def test_an_array_that_the_job_converted_is_not_said_to_stream():
    assert "leaves the arrays on the host" in advice(answer(log("tf-fit")))
    assert "leaves the arrays on the host" not in advice(answer(log("tf-converted")))


@pytest.mark.parametrize("name", ["torch-exhausted", "tf-fit", "tf-fragmented", "tf-no-room"])
def test_brim_is_not_offered_to_a_job_that_ran_under_it(name):
    assert "under brim" in advice(answer(log(name)))
    assert "under brim" not in advice(answer("brim: the pool stands aside\n" + log(name)))

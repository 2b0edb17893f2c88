"""Random chains of sampler stages against the same chains in llama.cpp's library."""

import ctypes
import json
import random
from ctypes import c_bool, c_float, c_int32, c_int64, c_size_t, c_void_p

import numpy as np
from model_runs import log_softmax, run

VOCABULARY = 2000
CANDIDATE = np.dtype([("token", np.int32), ("logit", np.float32), ("probability", np.float32)])
CHOICES = {
    "repeat_last_n": [0, 8, 64],
    "repeat_penalty": [1, 0.8, 1.3],
    "frequency_penalty": [0, 0.2],
    "presence_penalty": [0, -0.5, 1],
    "dry_multiplier": [0, 0.8],
    "dry_base": [1.1, 1.75],
    "dry_allowed_length": [1, 2, 3],
    "dry_penalty_last_n": [20, 1000],
    "top_n_sigma": [-1.0, 2.0],
    "top_k": [0, 5, 40, 500],
    "typical_p": [1, 0.3, 0.9],
    "top_p": [1, 0.5, 0.95],
    "min_p": [0, 0.01, 0.2],
    "xtc_probability": [0.0, 1.0],
    "xtc_threshold": [0.02, 0.1],
    "temperature": [0.5, 1, 1.5],
    "dynatemp_range": [0, 0.4],
    "dynatemp_exponent": [0.5, 2],
    "min_keep": [0, 3],
}
# The function that makes each stage, and its arguments: fields, or constants.
STAGES = {
    "penalties": ("penalties", "repeat_last_n", "repeat_penalty", "frequency_penalty", "presence_penalty"),
    "dry": ("dry", None, 4096, "dry_multiplier", "dry_base", "dry_allowed_length", "dry_penalty_last_n", None, None),
    "top_n_sigma": ("top_n_sigma", "top_n_sigma"),
    "top_k": ("top_k", "top_k"),
    "typ_p": ("typical", "typical_p", "min_keep"),
    "top_p": ("top_p", "top_p", "min_keep"),
    "min_p": ("min_p", "min_p", "min_keep"),
    "xtc": ("xtc", "xtc_probability", "xtc_threshold", "min_keep", 1),
    "temperature": ("temp_ext", "temperature", "dynatemp_range", "dynatemp_exponent"),
}


class CandidateArray(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t), ("selected", c_int64), ("sorted", c_bool))


def c_argument(argument, fields):
    if argument not in CHOICES:
        return argument
    if any(isinstance(choice, float) for choice in CHOICES[argument]):
        return c_float(fields[argument])
    return c_size_t(fields[argument]) if argument == "min_keep" else c_int32(fields[argument])


def apply_stage(library, stage: str, case: dict, candidates: np.ndarray) -> np.ndarray:
    name, *arguments = STAGES[stage]
    make = library[f"llama_sampler_init_{name}"]
    make.restype = c_void_p
    sampler = c_void_p(make(*[c_argument(argument, case["fields"]) for argument in arguments]))
    for token in case["prompt"]:
        library.llama_sampler_accept(sampler, token)
    array = CandidateArray(candidates.ctypes.data, len(candidates), -1, False)
    library.llama_sampler_apply(sampler, ctypes.byref(array))
    library.llama_sampler_free(sampler)
    left = np.frombuffer(ctypes.string_at(array.data, array.size * CANDIDATE.itemsize), CANDIDATE)
    return left[left["logit"] > -np.inf]


def random_case(seed: int) -> dict:
    choose = random.Random(seed)
    logits = np.random.default_rng(seed).normal(0, 3, VOCABULARY).astype(np.float32)
    fields = {name: choose.choice(choices) for name, choices in CHOICES.items()}
    fields["samplers"] = ";".join(choose.sample(list(STAGES), len(STAGES)) if seed % 2 else STAGES)
    prompt = choose.choices([*np.argsort(logits)[-3:].tolist(), 0], k=100)
    return {"fields": fields, "prompt": prompt, "logits": logits.tolist()}


def test_the_same_tokens_stay_with_the_same_probabilities(build_folder, llama_cpp):
    library = ctypes.CDLL(str(next(llama_cpp.parent.glob("*/libllama.so"))))
    cases = [random_case(seed) for seed in range(1000)]
    results = run(build_folder / "shortlist", input="\n".join(map(json.dumps, cases))).splitlines()
    for case, result in zip(cases, results, strict=True):
        theirs = np.array([(token, logit, 0) for token, logit in enumerate(case["logits"])], CANDIDATE)
        for stage in case["fields"]["samplers"].split(";"):
            theirs = apply_stage(library, stage, case, theirs)
        theirs.sort(order="token")
        tokens, logits = np.array(json.loads(result)).T
        assert tokens.tolist() == theirs["token"].tolist(), case["fields"]
        assert np.abs(np.exp(log_softmax(logits)) - np.exp(log_softmax(theirs["logit"]))).max() < 1e-4, case["fields"]

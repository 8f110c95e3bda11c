"""Builds models of `transformers`, unmodified, from configurations and with random weights."""

from copy import deepcopy

import torch
import transformers as hf

_DECODER = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "vocab_size": 100,
    "use_cache": False,
}
_ENCODER = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
_TOKENS = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
_GPT2 = {"n_embd": 64, "n_layer": 2, "n_head": 4, "vocab_size": 100, "use_cache": False}
_T5 = {"d_model": 64, "d_ff": 96, "d_kv": 16, "num_layers": 1, "num_heads": 4, "vocab_size": 100}
_RESNET = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 1]}
_CONVNEXT = {"hidden_sizes": [16, 32], "depths": [1, 1], "num_stages": 2}
_SWIN = {"image_size": 32, "embed_dim": 16, "depths": [2], "num_heads": [2], "window_size": 4}

CONFIGURATIONS = {
    "llama": ("Llama", "ForCausalLM", _DECODER),
    "gpt2": ("GPT2", "LMHeadModel", _GPT2 | _TOKENS),
    "vit": ("ViT", "ForImageClassification", _ENCODER | {"image_size": 32, "patch_size": 8}),
    "resnet": ("ResNet", "ForImageClassification", _RESNET),
    "qwen3": ("Qwen3", "ForCausalLM", _DECODER),
    "mistral": ("Mistral", "ForCausalLM", _DECODER | {"sliding_window": 8}),
    "gemma2": ("Gemma2", "ForCausalLM", _DECODER | {"attn_implementation": "eager"}),
    "gptj": ("GPTJ", "ForCausalLM", _GPT2 | _TOKENS | {"rotary_dim": 8}),
    "bert": ("Bert", "ForMaskedLM", _ENCODER | {"vocab_size": 100}),
    "t5": ("T5", "ForConditionalGeneration", _T5 | {"decoder_start_token_id": 0}),
    "convnext": ("ConvNext", "ForImageClassification", _CONVNEXT),
    "swin": ("Swin", "ForImageClassification", _SWIN | {"drop_path_rate": 0.0}),
}


def small_model(name, dtype=torch.float32, **changes):
    """Returns a model in training mode. Its norms' weights differ from 1, so that they count."""
    family, head, settings = CONFIGURATIONS[name]
    torch.manual_seed(0)
    model = getattr(hf, family + head)(getattr(hf, f"{family}Config")(**settings | changes))
    with torch.no_grad():
        for parameter in (each for each in model.parameters() if each.dim() == 1):
            parameter.add_(0.1 * torch.randn_like(parameter))
    return model.to(dtype).train()


def batch_for(model, length=12, seed=1):
    """Returns the keywords of a call that gives a loss."""
    generator = torch.Generator().manual_seed(seed)
    if model.main_input_name == "pixel_values":
        pixels = torch.randn(4, 3, 32, 32, generator=generator).to(model.dtype)
        return {"pixel_values": pixels, "labels": torch.tensor([0, 1, 1, 0])}
    tokens = torch.randint(3, 100, (2, length), generator=generator)
    return {"input_ids": tokens, "labels": tokens.clone()}


def _results(model, call, batch):
    """Returns the logits, the gradients and the buffers, each kind as one vector."""
    torch.manual_seed(2)
    output = call(**batch)
    output.loss.backward()
    gradients = [each.grad for each in model.parameters() if each.grad is not None]
    kinds = {"logits": [output.logits], "gradients": gradients, "buffers": [*model.buffers()]}
    return {
        kind: torch.cat([each.detach().double().flatten() for each in tensors])
        for kind, tensors in kinds.items()
        if tensors
    }


def errors_of(model, **how):
    """Returns the relative errors of the compiled model and of eager mode, by kind of result.

    Each is a root mean square, against the same weights in f64.
    """
    ours, theirs, exact = deepcopy(model), deepcopy(model), deepcopy(model).double()
    batch = batch_for(model)
    wide = {k: v.double() if v.is_floating_point() else v for k, v in batch.items()}
    expected = _results(exact, exact, wide)
    both = _results(ours, torch.compile(ours, **how), batch), _results(theirs, theirs, batch)
    return {
        kind: tuple(float((each[kind] - value).norm() / value.norm()) for each in both)
        for kind, value in expected.items()
    }


def is_as_good(ours, eager):
    """Tells whether an error is at most twice that of eager mode, give or take a few f32 ulp."""
    return ours <= 2 * eager + 5e-7


def losses_in_training(model, steps, **how):
    """Returns the loss at each step of AdamW, for the compiled model and for eager mode."""
    found = []
    for wrap in (lambda function: torch.compile(function, **how)), (lambda function: function):
        own = deepcopy(model)
        optimizer = torch.optim.AdamW(own.parameters(), lr=3e-3)
        forward, update, losses = wrap(own), wrap(optimizer.step), []
        for step in range(steps):
            loss = forward(**batch_for(own, seed=step % 4)).loss
            loss.backward()
            update()
            optimizer.zero_grad()
            losses.append(loss.item())
        found.append(torch.tensor(losses))
    return found

"""Small random models of real architectures, and the plain pass that judges them."""

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

CORPUS = ["the quick brown fox jumps over the lazy dog", "football ball foot", "user assistant"] * 3
SIZES = {
    "vocab_size": 320,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    # With the usual small weights, every prompt gives nearly the same numbers.
    "initializer_range": 0.2,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 1,
}


def model(architecture, loader=transformers.AutoModelForCausalLM, seed=0, **options):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(architecture, **SIZES | options)
    return loader.from_config(config).eval()


def placed(architecture, **options):
    """On a GPU if there is one, as a model that is loaded by name would be."""
    device = torch.accelerator.current_accelerator(check_available=True)
    return model(architecture, **options).to(device or "cpu")


def tokenizer(adds_bos=False, adds_space=False, chat_template=None):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = (
        pre_tokenizers.Metaspace() if adds_space else pre_tokenizers.ByteLevel(False)
    )
    core.decoder = decoders.Metaspace() if adds_space else decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=SIZES["vocab_size"],
        special_tokens=["<s>", "</s>"],
        initial_alphabet=["\n"] if adds_space else pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(CORPUS, trainer)
    if adds_bos:
        core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<s>" if adds_bos else None,
        eos_token="</s>",
        chat_template=chat_template,
    )


@torch.no_grad()
def plain_pass(model, prompt, answer):
    """Each answer token's log-probability."""
    ids = torch.tensor([[*prompt, *answer]], device=model.device)
    logits = model(ids).logits[0, len(prompt) - 1 : -1]
    return np.array(logits.float().log_softmax(-1)[range(len(answer)), list(answer)].tolist())

"""Scores answers after many prompts, computing each shared prefix once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from apportion import Floats, Ints

from . import traits
from .attention import TreeAttention
from .padded import Scored
from .passes import Unpackable, log_probabilities, packed_logits
from .products import fast_products
from .trie import Answers, Tokens, Trie, Wave


class PrefixTree:
    """Packs the new nodes of a trie into flat passes, with no padding."""

    name = "prefix tree"

    def __init__(self, model: Any, cache_bytes: int) -> None:
        config = model.config.get_text_config()
        if not traits.only_attends(model):
            raise Unpackable("not every layer is plain attention")
        self.model, self._device = model, traits.device(model)
        self.pass_size, self.logit_rows = traits.pass_tokens(model), traits.logit_rows(model)
        self.trie = Trie(cache_bytes // traits.cache_bytes_per_token(model), self.pass_size)
        self._attention = TreeAttention(self.trie, config.num_hidden_layers, self.pass_size)
        self._window = traits.window(model)

    def __call__(self, prompts: Sequence[Tokens], answers: Sequence[Answers]) -> Scored:
        return self._run(prompts, answers, log_probabilities)

    def likeliest(self, prompt: Tokens, guess: Tokens) -> Tokens:
        """The likeliest token after the prompt, and after each token of a guess at what follows."""
        [(_, tokens)] = self._run([prompt], [((*guess, 0),)], _likeliest)
        return tuple(tokens.tolist())

    def cached(self, prompt: Tokens) -> tuple[Ints, dict[int, tuple[Tensor, Tensor]]]:
        """The slots of all but a prompt's last token, and each layer's keys and values."""
        if len(self.trie.known(prompt)) < len(prompt) - 1:
            self.likeliest(prompt, ())
        return np.array(self.trie.known(prompt), int), self._attention.pools

    def _run(
        self,
        prompts: Sequence[Tokens],
        answers: Sequence[Answers],
        read: Callable[[Tensor, Ints], Floats],
    ) -> Scored:
        try:
            for wave in self.trie.waves(prompts, answers):
                scores = np.concatenate([self._pass(wave, rows, read) for rows in self._cuts(wave)])
                ends = np.cumsum([sum(map(len, answers[member])) for member in wave.members])
                yield from zip(wave.members, np.split(scores, ends[:-1]), strict=True)
        except Exception, KeyboardInterrupt:
            # The trie may hold nodes whose keys and values were never computed.
            self.trie.clear()
            raise

    def _cuts(self, wave: Wave) -> Iterator[Ints]:
        """Passes of about equal size, cut again where their logits would be too many."""
        count = max(1, round(len(wave.tokens) / self.pass_size))
        for rows in np.array_split(np.arange(len(wave.tokens)), count):
            scored = np.flatnonzero(wave.targets[rows] >= 0)
            yield from np.split(rows, scored[self.logit_rows :: self.logit_rows])

    def _pass(self, wave: Wave, rows: Ints, read: Callable[[Tensor, Ints], Floats]) -> Floats:
        targets = wave.targets[rows]
        # Not every module takes an empty tensor.
        wanted = np.flatnonzero(targets >= 0) if targets.max() >= 0 else np.array([0])
        attend = self._attention.serving(wave, rows, wanted)
        with fast_products(self._device):
            logits = packed_logits(self.model, wave.tokens[rows], wave.depths[rows], wanted, attend)
        if wave.depths[rows].max() >= self._window and not self._attention.saw_window:
            raise Unpackable("its attention is local")
        targets = targets[targets >= 0]
        return read(logits[: len(targets)], targets)


def _likeliest(logits: Tensor, targets: Ints) -> Floats:
    return logits.argmax(-1).cpu().numpy()

"""A small random model in a folder, and the payoffs that plain passes give it."""

import pytest
import torch

import apportion
from hf import tiny_models

TEXT = "the quick brown fox"
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role + ':' + m.content + '\n' }}{% endfor %}"
    "{{ 'assistant:\n' }}"
)
STRICT = (
    "{% for m in messages %}{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}"
    "{{ raise_exception('roles must alternate') }}{% endif %}{% endfor %}" + TEMPLATE
)


class Saved:
    def __init__(self, folder, model=None, **tokenizer_options):
        self.folder = str(folder)
        self.model = tiny_models.model("llama") if model is None else model
        self.tokenizer = tiny_models.tokenizer(**tokenizer_options)
        self.save()

    def save(self):
        self.model.save_pretrained(self.folder)
        self.tokenizer.save_pretrained(self.folder)

    def teach(self, *texts, steps=80):
        """Train until the model writes these texts."""
        optimizer = torch.optim.Adam(self.model.parameters(), 0.01)
        for _ in range(steps):
            rows = (self.batch(text) for text in texts)
            sum(self.model(ids, labels=ids).loss for ids in rows).backward()
            optimizer.step()
            optimizer.zero_grad()
        self.save()
        return self

    def config(self, explanation=None, **options):
        return {"backend": {"model": self.folder, **options}, "explanation": explanation or {}}

    def explain(self, source, explanation=None, **options):
        return apportion.explain(source, self.config(explanation, **options))

    def ids(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    def batch(self, text):
        return torch.tensor([self.ids(text)], device=self.model.device)

    def payoff(self, prompt, answer):
        scores = tiny_models.plain_pass(self.model, self.ids(prompt), self.ids(answer))
        return pytest.approx(scores.sum(), abs=1e-4)

"""An unbatched implementation of the paper's network: a sentence at a time, a node per token.

It shares only the parameters with `softgaz.model`, and is the reference for the tests and the
benchmark.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgaz.backend import Expression, apply_dropout, dy
from softgaz.batches import Example
from softgaz.corpus import decode_tags, encode_iob2
from softgaz.model import PaperNetwork, draw_unseen_vector
from softgaz.settings import LSTM_GATES
from softgaz.text.normalize import make_word_key
from softgaz.vocabulary import PADDING_ID, UNKNOWN_ID


class ReferenceNetwork:
    """Computes what `network` computes, with its parameters."""

    def __init__(self, network: PaperNetwork) -> None:
        self.vocabulary, self.settings = network.vocabulary, network.settings
        self.parameters, self.labels = network.store.by_name, network.labels

    def _apply_affine(self, name: str, x: Expression, state: Expression = None) -> Expression:
        terms = [self.parameters[f"{name}.bias"], self.parameters[f"{name}.matrix"], x]
        if state is not None:
            terms += [self.parameters[f"{name}.state"], state]
        return dy.affine_transform(terms)

    def _apply_cnn(self, word: str, dropout: float) -> Expression:
        ids = [PADDING_ID, *self.vocabulary.encode_chars(word), PADDING_ID]
        chars = [apply_dropout(dy.lookup(self.parameters["chars"], i), dropout) for i in ids]
        windows = [dy.concatenate(chars[i : i + 3]) for i in range(len(ids) - 2)]
        outputs = [dy.tanh(self._apply_affine("cnn", window)) for window in windows]
        return dy.max_dim(dy.concatenate_cols(outputs), 1)

    def _apply_lstm(self, name: str, inputs: list[Expression], dropout: float) -> list[Expression]:
        input_mask, state_mask = (
            dy.random_bernoulli(size, 1 - dropout, 1 / (1 - dropout))
            for size in (inputs[0].dim()[0][0], self.settings.hidden_size)
        )
        h = c = dy.zeros(self.settings.hidden_size)
        states = []
        for x in inputs:
            if dropout:
                x, h = dy.cmult(x, input_mask), dy.cmult(h, state_mask)
            i, f, o, g = (self._apply_affine(f"{name}.{gate}", x, h) for gate in LSTM_GATES)
            c = dy.cmult(dy.logistic(f), c) + dy.cmult(dy.logistic(i), dy.tanh(g))
            h = dy.cmult(dy.logistic(o), dy.tanh(c))
            states.append(h)
        return states

    def _embed_word(self, word: str, word_id: int) -> Expression:
        if word_id != UNKNOWN_ID:
            return dy.lookup(self.parameters["words"], word_id)
        return dy.inputTensor(draw_unseen_vector(word, self.settings.word_size, self.settings.seed))

    def run_forward(
        self, example: Example, rng: np.random.Generator | None = None
    ) -> tuple[list[Expression], list[Expression]]:
        """Return each token's BiLSTM state, and its scores as a (previous label, label) matrix."""
        settings, has_features = self.settings, example.features.shape[1] > 0
        dropout, char_dropout = (settings.dropout, settings.char_dropout) if rng else (0, 0)
        to_lstm = has_features and settings.features_to_lstm
        to_crf = has_features and settings.features_to_crf
        words = [make_word_key(token) for token in example.tokens]
        word_ids = self.vocabulary.encode_words(words)
        inputs, features = [], []
        for word, word_id, row in zip(words, word_ids, example.features.tolist(), strict=True):
            parts = [self._apply_cnn(word, char_dropout), self._embed_word(word, word_id)]
            if to_lstm or to_crf:
                features.append(dy.tanh(self._apply_affine("features", dy.inputVector(row))))
            inputs.append(dy.concatenate(parts + features[-1:] * to_lstm))
        forward = self._apply_lstm("forward", inputs, dropout)
        backward = self._apply_lstm("backward", inputs[::-1], dropout)[::-1]
        states = [dy.concatenate(list(pair)) for pair in zip(forward, backward, strict=True)]
        z = [dy.concatenate([h, features[t]]) if to_crf else h for t, h in enumerate(states)]
        shape = (self.labels.size + 1, self.labels.size)
        emissions = [self._apply_affine("own", x) for x in z]
        emissions[-1] += self._apply_affine("end", z[-1])
        transitions = [dy.reshape(self._apply_affine("crf", x), shape) for x in z]
        return states, [t + dy.transpose(e) for t, e in zip(transitions, emissions, strict=True)]

    def _compute_sentence_loss(
        self, example: Example, rng: np.random.Generator | None
    ) -> Expression:
        states, scores = self.run_forward(example, rng)
        size = self.labels.size
        path = self.labels.encode(example.mentions, len(example.tokens))
        steps = zip(scores, [size, *path[:-1]], path, strict=True)
        gold = dy.esum(
            [dy.pick(dy.pick(score, previous), label) for score, previous, label in steps]
        )
        alpha = dy.pick(scores[0], size)
        for score in scores[1:]:
            alpha = dy.logsumexp_dim(dy.colwise_add(dy.pick_range(score, 0, size), alpha), 0)
        loss = dy.logsumexp_dim(alpha, 0) - gold
        column_count = example.features.shape[1]
        if column_count and self.settings.autoencoder != "off":
            for state, row in zip(states, example.features.tolist(), strict=True):
                reconstruction = dy.logistic(self._apply_affine("autoencoder", state))
                entropy = dy.binary_log_loss(reconstruction, dy.inputVector(row))
                loss += entropy / self.settings.get_autoencoder_divisor(column_count)
        return loss

    def compute_loss(
        self, examples: Sequence[Example], rng: np.random.Generator | None = None
    ) -> Expression:
        """Return the summed loss of `examples`, on a new graph."""
        dy.renew_cg()
        return dy.esum([self._compute_sentence_loss(example, rng) for example in examples])

    def predict_tags(self, examples: Sequence[Example]) -> list[list[str]]:
        """Return IOB2 tags. The sentences share a graph, so that DyNet can autobatch them."""
        dy.renew_cg()
        scores = [dy.concatenate_cols(self.run_forward(example)[1]) for example in examples]
        dy.forward(scores)
        shape = (-1, self.labels.size, self.labels.size + 1)
        return [self._decode_viterbi(np.reshape(matrix.vec_value(), shape)) for matrix in scores]

    def _decode_viterbi(self, scores: NDArray[Any]) -> list[str]:
        scores = np.where(self.labels.can_follow, scores, -np.inf)
        best, backpointers = scores[0, :, -1], []
        for score in scores[1:]:
            backpointers.append((score[:, :-1] + best).argmax(axis=1))
            best = (score[:, :-1] + best).max(axis=1)
        path = [np.where(self.labels.can_end, best, -np.inf).argmax()]
        for backpointer in reversed(backpointers):
            path.append(backpointer[path[-1]])
        tags = [self.labels.names[label] for label in reversed(path)]
        return encode_iob2(decode_tags(tags), len(scores))

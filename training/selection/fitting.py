"""Fit both networks at once. Each mask that they make is a lesson, and draws a user's next mark."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from segfuse.core.arrays import Bools, Floats
from segfuse.methods.selection.features import SIDE, Features
from segfuse.methods.selection.outline import Grid
from segfuse.methods.selection.preparation import REGIONS
from segfuse.methods.selection.prompt import Box
from segfuse.methods.selection.scene import Scene
from segfuse.methods.selection.superpixels import Superpixels
from segfuse.training.descent import Descent
from training.selection.cases import Case
from training.selection.networks import RELATIONS, Networks
from training.selection.users import User

PICTURES, USERS = 4, 4  # in each step: pictures, and users of each
LOSS_WEIGHTS = 0.1, 0.1, 0.3, 1  # of each round of the region network, and of the grid network
OPEN = 96  # pictures in which users are at work
VISITS = 5  # to a picture, after which it closes as soon as its first user is done


class Session:
    """Some users at work in one picture."""

    def __init__(self, case: Case, random: np.random.Generator) -> None:
        self.case, self._random = case, random
        self.scene = Scene(_recalibrated(case.superpixels, random))
        self.relations = torch.zeros(RELATIONS, REGIONS, REGIONS, dtype=torch.bfloat16)
        known = torch.from_numpy(self.scene.relations())
        self.relations[: len(known)] = known
        self._regions = self.scene.superpixels.regions[self.scene.superpixels.labels]
        self.users = [User(case, random) for _ in range(USERS)]
        self.shares = [self._shares(user) for user in self.users]
        self.visits, self.is_over = 0, False

    def answer(self, masks: Sequence[Bools]) -> None:
        self.visits += 1
        for place, mask in enumerate(masks):
            if not self.users[place].react(mask):
                self.is_over |= place == 0 and self.visits >= VISITS
                self.users[place] = User(self.case, self._random)
                self.shares[place] = self._shares(self.users[place])

    def _shares(self, user: User) -> Floats:
        """How much of each region is wanted."""
        areas = self.scene.region_areas * self._regions.size
        return (np.bincount(self._regions[user.wanted], minlength=REGIONS) / areas).astype("f")


def fit_selection(cases: Sequence[Case], descent: Descent, seed: int) -> Networks:
    torch.manual_seed(seed)
    random, networks = np.random.default_rng(seed), Networks()

    def opened() -> Session:
        return Session(cases[int(random.integers(len(cases)))], random)

    sessions = [opened() for _ in range(min(OPEN, PICTURES * descent.steps))]

    def losses(first: int) -> Iterator[Tensor]:
        while True:
            places = random.choice(len(sessions), PICTURES, replace=False)
            with torch.autocast("cpu", torch.bfloat16):
                loss = _lesson(networks, [sessions[place] for place in places])
            for place in places:
                if sessions[place].is_over:
                    sessions[place] = opened()
            yield loss

    descent.run(networks, losses)
    return networks


def _recalibrated(of: Superpixels, random: np.random.Generator) -> Superpixels:
    """As another model might give them: descriptors on other scales, bolder or shyer levels."""
    scales = np.exp(random.normal(0, 0.12, of.descriptor_ends.size))
    descriptors = of.descriptors * scales.repeat(np.diff(of.descriptor_ends, prepend=0))
    power = math.exp(random.normal(0, 0.15))
    return of._replace(
        descriptors=descriptors.astype(np.float16),
        heights=of.heights**power,
        levels=of.levels**power,
    )


def _lesson(networks: Networks, sessions: Sequence[Session]) -> Tensor:
    users = [(session, user) for session in sessions for user in session.users]
    features = [Features(session.scene, user.cues) for session, user in users]

    def of_guess(guesses: Tensor) -> Tensor:
        return _stacked(list(map(Features.of_guess, features, guesses.numpy())))

    relations = torch.stack([session.relations for session in sessions])
    of_prompt = _stacked([each.of_prompt() for each in features])
    guesses = networks.region_logits(of_prompt, of_guess, relations)
    shares = _stacked([each for session in sessions for each in session.shares]).clamp(max=1)
    areas = _stacked([session.scene.region_areas for session, _ in users])
    losses = [_loss(guess, shares, areas) for guess in guesses]

    windows, maps, leaves, wanted = [], [], [], []
    last = guesses[-1].detach().numpy()
    for (session, user), each, guess in zip(users, features, last, strict=True):
        windows.append(window := each.window(guess))
        maps.append(torch.from_numpy(each.of_grid(guess, window)).bfloat16())
        leaves.append(Grid.over(window, SIDE, session.case.leaves).leaves)
        wanted.append(cv2.resize(user.wanted[window.window].astype("f"), (SIDE, SIDE)))
    fine = networks.grid_logits(torch.stack(maps), _stacked(leaves).long())
    losses.append(_loss(fine.flatten(1), _stacked(wanted).flatten(1), torch.ones(1)))

    answers = zip(users, fine.detach().numpy(), windows, strict=True)
    masks = [_mask(logits, window, user.wanted.shape) for (_, user), logits, window in answers]
    for place, session in enumerate(sessions):
        session.answer(masks[place * USERS : (place + 1) * USERS])
    return (torch.stack(losses) * torch.tensor(LOSS_WEIGHTS)).sum()


def _loss(logits: Tensor, wanted: Tensor, areas: Tensor) -> Tensor:
    """The cross entropy and the soft Jaccard distance, both as shares of the union.

    Its root lets a mask that is nearly right teach about as much as one that is far off.
    """
    found = logits.sigmoid()
    shared = (areas * found * wanted).sum(1)
    union = (areas * (found + wanted)).sum(1) - shared + 1e-6
    entropy = (areas * cross_entropy(logits, wanted, reduction="none")).sum(1) / union.detach()
    return (0.5 * entropy + 1 - shared / union + 0.02).sqrt().mean()


def _mask(logits: Floats, window: Box, shape: tuple[int, ...]) -> Bools:
    """Much like the one that `draw` gives, and quicker."""
    mask = np.zeros(shape, bool)
    mask[window.window] = cv2.resize(logits, mask[window.window].shape[::-1]) > 0
    return mask


def _stacked(arrays: Sequence[NDArray[Any]]) -> Tensor:
    return torch.from_numpy(np.stack(arrays))

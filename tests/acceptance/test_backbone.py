"""The backbone's short numbers, against 32-bit floats."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import segfuse
from segfuse._runtime.threads import Threads
from segfuse.methods.deep.context import DEPTHS, directions, patch_grid
from tests.acceptance.test_learned_methods import deep, torch  # noqa: F401
from tests.backbones import in_floats


@pytest.mark.parametrize("spread", [0.01, 3, 200])
def test_powers_of_two_are_as_exact_as_bfloat16(torch, spread):  # noqa: F811
    from segfuse.methods.deep.layers import exponentiate

    logits = (spread * torch.randn(50, 77, generator=torch.manual_seed(0))).bfloat16()
    expected = torch.exp2(logits.float() - logits.amax(dim=1, keepdim=True))
    exponentiate(logits.view(torch.int16).numpy())
    assert_allclose(logits.float(), expected, rtol=0.008, atol=1e-19)


def test_attention_in_bfloat16_bears_what_all_keys_share(torch):  # noqa: F811
    from segfuse.methods.deep.layers import Attention, Bfloat16Attention

    queries, keys, values = torch.randn(3, 45, 384, generator=torch.manual_seed(0))
    found = Bfloat16Attention(keys + 100, values)(queries[:20])
    assert_allclose(found, Attention(keys, values)(queries[:20]), atol=0.02)


def test_features_point_where_those_in_floats_do(deep, photo):  # noqa: F811
    from segfuse.methods.deep.backbone import backbone

    with in_floats():
        exact = backbone()
    rgb = segfuse.read_image(photo)
    asked = rgb, patch_grid(*rgb.shape[:2]), DEPTHS, Threads(1)
    cosines = np.vecdot(*(directions(each.features(*asked)) for each in (backbone(), exact)))
    assert cosines.mean(axis=(1, 2)).min() > 0.98

"""The networks' layers against plain sums in floats."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate

from segfuse.methods.nn import convolution
from segfuse.methods.nn.convolution import ForwardPass, fixed_point, floating_point, inside, maps_of
from segfuse.methods.nn.layers import Layer
from tests.unit.engine.naive import seeds, shapes


def random_layer(random, side, inputs, outputs, gain=1):
    weight = random.normal(size=(side, side, inputs, outputs)) * gain / (side * inputs**0.5)
    return Layer(weight, random.normal(size=outputs))


def random_maps(random, shape, channels):
    return maps_of(fixed_point(random.normal(size=(*shape, channels))))


def values(maps):
    return floating_point(inside(maps))


def correlated(layer, maps):
    padded = np.pad(values(maps).astype(float), [(len(layer.weight) // 2,) * 2] * 2 + [(0, 0)])
    sums = [correlate(padded, weight, "valid") for weight in np.moveaxis(layer.weight, -1, 0)]
    return np.dstack(sums) + layer.bias


def output_of(layer, maps, **options):
    network = ForwardPass()
    output = network.add(layer, maps, **options)
    network.run()
    return values(output)[..., : layer.bias.size]


@given(seeds, st.integers(0, 20), st.sampled_from([1, 16, 41]), st.booleans())
def test_a_dense_layer_is_a_matrix_product(seed, count, inputs, rectify):
    random = np.random.default_rng(seed)
    layer, rows = random_layer(random, 1, inputs, 20), random.normal(size=(count, inputs))
    expected = (rows @ layer.weight[0, 0] + layer.bias).clip(0 if rectify else None)
    assert_allclose(layer(np.float32(rows), rectify=rectify)[:, :20], expected, atol=1e-4)


@given(
    seeds, shapes, st.sampled_from([(5, 3, 2), (3, 16, 2), (3, 32, 1), (1, 18, 1)]), st.booleans()
)
def test_a_convolution_is_a_zero_padded_correlation(seed, shape, kind, rectify):
    random, (side, inputs, stride) = np.random.default_rng(seed), kind
    layer, maps = random_layer(random, side, inputs, 20), random_maps(random, shape, inputs)
    expected = correlated(layer, maps)[::stride, ::stride].clip(0 if rectify else None)
    assert_allclose(output_of(layer, maps, stride=stride, rectify=rectify), expected, atol=0.003)


@given(seeds, shapes, st.integers(1, 2))
def test_an_output_is_enlarged_to_the_maps_that_it_is_added_to(seed, shape, zoom):
    random = np.random.default_rng(seed)
    layer, added = random_layer(random, 1, 16, 32), random_maps(random, shape, 32)
    maps = random_maps(random, [-(-side // zoom) for side in shape], 16)
    enlarged = correlated(layer, maps).repeat(zoom, 0).repeat(zoom, 1)[: shape[0], : shape[1]]
    expected = (enlarged + values(added)).clip(0)
    assert_allclose(output_of(layer, maps, added=added), expected, atol=0.003)


def test_large_weights_keep_their_meaning_and_large_outputs_stop_at_the_greatest():
    random = np.random.default_rng(0)
    layer, maps = random_layer(random, 3, 16, 16, gain=40), random_maps(random, (9, 9), 16)
    expected = correlated(layer, maps)
    assert np.abs(expected).max() > 100
    assert_allclose(output_of(layer, maps, rectify=False), expected.clip(-64, 64), atol=0.03)


@pytest.mark.parametrize("bias", [-5000, -300, 255, 5000])
def test_a_large_bias_keeps_its_sign(bias):
    random = np.random.default_rng(0)
    layer = Layer(random_layer(random, 3, 16, 16).weight, np.full(16, bias))
    found = output_of(layer, random_maps(random, (9, 9), 16), rectify=False)
    assert_allclose(found, 64 * np.sign(bias), atol=0.01)


def deep_pass():
    random = np.random.default_rng(0)
    network, maps = ForwardPass(), random_maps(random, (70, 50), 16)
    for _ in range(14):
        maps = network.add(random_layer(random, 3, 16, 16), maps)
    return network, maps


@pytest.mark.parametrize("threads", [2, 3, 8])
def test_each_thread_ends_with_whole_maps(threads):
    network, expected = deep_pass()
    network.run()
    for _ in range(10):
        network, maps = deep_pass()

        def run(thread, network=network, maps=maps):
            network.run(thread, threads)
            return maps.copy()

        with ThreadPoolExecutor(threads) as pool:
            for found in pool.map(run, range(threads)):
                assert_array_equal(found, expected)


def test_rows_that_a_stalled_thread_has_taken_are_not_waited_for():
    (whole, expected), (network, maps) = deep_pass(), deep_pass()
    whole.run()
    for each in network._convolutions:
        each.target.fill(99)
        each.states[::3] = convolution.TAKEN
    network.run()
    assert_array_equal(maps, expected)

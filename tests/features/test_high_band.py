import numpy as np

from wavenet.config.params_file import read_params
from wavenet.features.excitation import with_high_band


def test_only_an_empty_band_is_filled_and_the_rest_is_kept():
    params = read_params("anyvoice").params
    full = np.random.RandomState(0).normal(0, 0.08, 4000).astype(np.float32)
    assert with_high_band(full, params, [1]) is full

    is_high = np.fft.rfftfreq(4000, 1 / 22050) > 8000
    narrow = np.fft.irfft(np.fft.rfft(full) * ~is_high)
    filled = with_high_band(narrow, params, [1])
    added = np.abs(np.fft.rfft(filled - narrow))
    assert 0.5 < added[is_high].mean() / np.abs(np.fft.rfft(full)).mean() < 0.7
    assert added[~is_high].mean() < added[is_high].mean() / 20
    np.testing.assert_array_equal(with_high_band(narrow, params, [1]), filled)

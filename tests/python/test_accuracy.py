from accuracy import errors_by_capability


def test_float32_is_within_1e_5_of_float64_on_every_instruction_set():
    too_large = {
        (capability, name): errors
        for capability, losses in errors_by_capability().items()
        for name, errors in losses.items()
        if max(errors) > 1e-5
    }
    assert too_large == {}

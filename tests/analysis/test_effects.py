import numpy as np
import polars as pl
import pytest
from linearmodels.iv import IV2SLS

from newsloop.errors import NewsloopError
from newsloop.evaluation.effects import Study, estimate_effects

ROLES = ("--outcome", "y", "--treatment", "x", "--instrument", "z")


def simulate(seed=0, rows=4000, strength=1.0):
    """Messages (x) add 2 to reading (y), but go mostly to readers who are drifting away."""
    random = np.random.default_rng(seed)
    z = random.integers(2, size=rows).astype(float)
    drifting, noise, other_noise = random.normal(size=(3, rows))
    x = strength * z + drifting + noise
    return {"z": z, "x": x, "y": 2 * x - 6 * drifting + other_noise}


def effect_of_x(columns):
    study = Study(columns["y"], {"x": columns["x"]}, {"z": columns["z"]}, {})
    return estimate_effects(study).effects["x"]


def test_card_returns_to_schooling(analyse, public_data):
    controls = ["exper", "expersq", "black", "smsa", "south", "smsa66"]
    controls += [f"reg66{region}" for region in range(2, 10)]
    options = ["--outcome=lwage", "--treatment=educ", "--instrument=nearc4"]
    options += [f"--control={name}" for name in controls]
    effect = analyse("effects", public_data("card/card.csv"), *options)["effects"]["educ"]
    assert effect["estimate"] == pytest.approx(0.1315038, abs=5e-8)
    assert effect["naive"] == pytest.approx(0.0746933, abs=5e-8)


def test_the_instrument_reverses_the_naive_sign_and_its_interval_covers():
    effects = [effect_of_x(simulate(seed, rows=2000)) for seed in range(200)]
    assert np.mean([effect.naive for effect in effects]) == pytest.approx(-2 / 3, abs=0.02)
    assert np.mean([effect.estimate for effect in effects]) == pytest.approx(2, abs=0.06)
    assert 0.93 <= np.mean([effect.low <= 2 <= effect.high for effect in effects]) <= 0.98


def test_agrees_with_an_unscaled_fit(analyse):
    columns = simulate() | {"w": simulate(1)["z"], "c": simulate(2)["x"]}
    effect = analyse("effects", columns, *ROLES, "--instrument=w", "--control=c")["effects"]["x"]
    controls, instruments = np.c_[np.ones(4000), columns["c"]], np.c_[columns["z"], columns["w"]]
    fit = IV2SLS(columns["y"], controls, columns["x"], instruments).fit(debiased=True)
    assert effect["std_error"] == pytest.approx(fit.std_errors.iloc[-1])
    assert [effect["low"], effect["high"]] == pytest.approx(list(fit.conf_int().iloc[-1]))
    wald = fit.first_stage.diagnostics["f.stat"].iloc[0]
    assert effect["first_stage_f"] == pytest.approx(wald / 2)
    assert effect["recommendation"] == "more"


def test_no_recommendation_on_a_weak_instrument(analyse):
    columns = simulate(strength=0.03)
    effect = analyse("effects", columns, *ROLES)["effects"]["x"]
    assert (effect["weak_instrument"], effect["recommendation"]) == (True, None)
    text = analyse("effects", columns, *ROLES, as_json=False)
    assert "no recommendation. The instrument is weak" in text


@pytest.mark.parametrize("separate", [True, False])
def test_two_channels_need_instruments_that_tell_them_apart(analyse, separate):
    email, push = simulate(1), simulate(2, strength=float(separate))
    if not separate:  # both channels answer to the first draw alone
        push = {"z": push["z"], "x": push["x"] + email["z"], "y": push["y"] + 2 * email["z"]}
    columns = email | {"w": push["z"], "push": push["x"], "y": email["y"] - push["y"]}
    found = analyse("effects", columns, *ROLES, "--treatment=push", "--instrument=w")["effects"]
    assert [effect["weak_instrument"] for effect in found.values()] == [not separate] * 2
    if separate:
        assert found["x"]["low"] < 2 < found["x"]["high"]
        assert found["push"]["low"] < -2 < found["push"]["high"]
        assert found["push"]["recommendation"] == "less"


@pytest.mark.parametrize("clusters", [["--cluster=reader"], ["--cluster=reader", "--cluster=row"]])
def test_clustering_sees_through_copied_rows(analyse, clusters):
    columns = simulate(rows=500)
    copied = {name: np.tile(values, 4) for name, values in columns.items()}
    copied |= {"reader": [f"r{row % 500}" for row in range(2000)], "row": np.arange(2000)}
    effect = analyse("effects", copied, *ROLES, *clusters)["effects"]["x"]
    assert effect["std_error"] == pytest.approx(effect_of_x(columns).std_error, rel=0.01)
    assert effect["first_stage_f"] == pytest.approx(effect_of_x(columns).first_stage_f, rel=0.01)


def test_perfect_compliance_gives_the_difference_in_means(analyse):
    columns = {"z": [0, 0, 1, 1, 1], "x": [0, 0, 1, 1, 1], "y": [1, 3, 4, 5, 9]}
    effect = analyse("effects", columns, *ROLES)["effects"]["x"]
    assert (effect["estimate"], effect["weak_instrument"]) == (pytest.approx(4), False)


def test_three_withheld_messages_support_no_recommendation():
    sent = (np.arange(1000) >= 3).astype(float)
    noise = np.random.default_rng(0).normal(size=1000)
    effect = effect_of_x({"z": sent, "x": sent, "y": 5 * sent + noise})
    assert effect.low > 0
    assert effect.recommendation is None


def test_segments_and_text_controls(analyse):
    columns = simulate(rows=8001)
    device = np.array(["phone", "desktop"] * 4000 + ["watch"])
    columns["y"] -= (device == "phone") * 4 * columns["x"]
    columns["device"] = device
    options = (*ROLES, "--control=device", "--segment=Device")
    segments = analyse("effects", columns, *options)["segments"]
    for label, truth in (("phone", -2), ("desktop", 2)):
        assert segments[label]["effects"]["x"]["estimate"] == pytest.approx(truth, abs=0.5)
    assert segments["watch"]["effects"] == {}
    assert "No estimate. Too few rows" in analyse("effects", columns, *options, as_json=False)


def test_odd_names_units_and_redundant_controls_change_nothing(analyse):
    plain = simulate() | {"t": np.arange(4000.0)}
    expected = analyse("effects", plain, *ROLES, "--control=t")["effects"]["x"]
    odd = {"Y": plain["y"], "I(x) ~ [1]": plain["x"], "z": np.where(plain["z"], "yes", "no")}
    odd |= {"const": 1.7e15 + 1e6 * plain["t"], "t": plain["t"]}
    options = ["--outcome=y", "--treatment=I(x) ~ [1]", "--instrument=Z"]
    report = analyse("effects", odd, *options, "--control=const", "--control=t")
    for key in ("estimate", "std_error", "naive", "first_stage_f"):
        assert report["effects"]["I(x) ~ [1]"][key] == pytest.approx(expected[key])
    assert "'t' is constant or repeats" in report["notes"][0]


def test_categories_that_look_like_flags_or_gaps_stay_categories(analyse):
    found = [
        analyse("effects", simulate() | {"c": labels * 1000}, *ROLES, "--control=c")["effects"]["x"]
        for labels in (["N", "S", "NA", "F"], ["a", "b", "c", "d"])
    ]
    assert found[0]["estimate"] == pytest.approx(found[1]["estimate"])


def test_a_category_in_another_case_is_the_same_one_and_is_noted(analyse):
    labels = ["phone", "desktop"] * 2000
    plain, typed = (
        analyse("effects", simulate() | {"c": [first, *labels[1:]]}, *ROLES, "--control=c")
        for first in ("phone", "Phone.")
    )
    assert typed["effects"] == plain["effects"]
    assert typed["notes"] == ["In 'c', 'Phone.' is read as 'phone'."]


def test_typed_columns_give_what_text_gives(analyse, tmp_path):
    table = pl.DataFrame(simulate()).with_columns(
        pl.col("z").cast(pl.Boolean),
        day=pl.date(2026, 1, 1 + pl.row_index() % 7),
        reader=(pl.row_index() // 4).cast(pl.Float64),
    )
    table.write_parquet(tmp_path / "typed.parquet")
    options = (*ROLES, "--control=day", "--cluster=reader")
    typed, text = (
        analyse("effects", source, *options)["effects"]["x"]
        for source in (tmp_path / "typed.parquet", table.to_dict())
    )
    assert (typed["low"], typed["high"]) == pytest.approx((text["low"], text["high"]))


@pytest.mark.parametrize("gap", ["", "NA"])
def test_incomplete_rows_are_skipped_only_on_request(analyse, gap):
    text = f"z,x,y\n0,0,1\n0,0,3\n0,0,{gap}\n1,1,4\n1,1,8\n"
    with pytest.raises(NewsloopError, match=r"row 3: 'y' is .*--drop-incomplete"):
        analyse("effects", text, *ROLES)
    report = analyse("effects", text, *ROLES, "--drop-incomplete")
    assert (report["rows"], report["rows_dropped"]) == (4, 1)
    assert report["effects"]["x"]["estimate"] == pytest.approx(4)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, ["--control=age"], "no column 'age'"),
        ({}, ["--control=X"], "one role"),
        ({}, ["--outcome=c"], "once"),
        ({}, ["--treatment=c"], "as many instruments"),
        ({}, ["--segment=x"], "biases"),
        ({"c": ["1", "2", "3", "4", "5", "6o"]}, ["--control=c"], "row 6: 'c' is '6o'"),
        ({"c": [1] * 6}, ["--cluster=c"], "one cluster"),
        ({"z": [1] * 6}, [], "instrument 'z' is constant"),
        ({"x": [1] * 6}, [], "treatment 'x' is constant"),
        ({"y": [1] * 6}, [], "same in every row"),
        ({"x": [0, 1, 2, 0, 1, 2]}, [], "do not move"),
    ],
)
def test_bad_input_is_explained(analyse, change, options, message):
    columns = {"z": [0, 0, 0, 1, 1, 1], "x": [0, 1, 0, 1, 2, 1], "y": [1, 3, 2, 5, 9, 4]}
    with pytest.raises(NewsloopError, match=message):
        analyse("effects", columns | {"c": [3, 1, 4, 1, 5, 9]} | change, *ROLES, *options)

import pytest

from jevboard.evals.versions import distinct_versions, is_another_version, same_version, versions_differ


@pytest.mark.parametrize(
    "name",
    [
        "jev-1.13",
        "typesafe/jev-1.13",
        "typesafe/jev-1.13-20260917",
        "typesafe-ai/jev-1.13.0",
        "typesafe-jev-1.13.0",
        "gateway-2.1/eu-1/JEV-1.13.0:fast",
        "jev-1-13-0",
    ],
)
def test_a_gateways_spelling_is_the_same_version(name):
    assert same_version(name, "jev-1.13.0")
    assert not is_another_version(name, ["jev-1.12.0", "jev-1.13.0"])
    assert is_another_version(name, ["jev-1.14.0"])


@pytest.mark.parametrize("name", ["jev-1.13.1", "jev-1.130", "jev-1.1", "jev-1", "jev-11.3.0", "jev-1.0.13", "build-7"])
def test_other_numbers_are_another_version(name):
    assert not same_version(name, "jev-1.13.0")
    assert is_another_version(name, ["jev-1.13.0"])


@pytest.mark.parametrize("name", ["jev-latest", "typesafe-ai/jev", "eu-1/jev-preview", ""])
def test_a_name_with_no_number_shows_neither_a_change_nor_a_version(name):
    assert not is_another_version(name, ["jev-1.13.0"])
    assert not is_another_version("jev-1.13.0", [name])
    assert not same_version(name, "jev-1.13.0")


def test_lists_of_names_are_compared_by_their_versions():
    assert distinct_versions(["jev-1.13", "jev-1.14.0", "x/jev-1.13.0"]) == ["jev-1.13", "jev-1.14.0"]
    assert not versions_differ(["jev-1.13"], ["x/jev-1.13.0"])
    assert not versions_differ([], ["jev-1.13.0"])
    assert versions_differ(["jev-1.13", "jev-1.14"], ["jev-1.13.0"])

from tests.publishing.revisions.files import FILE, P, file_of, import_file, ladder, served


def point(site, channel, revision, expect=200):
    return site.call("PUT", f"{P}/channels/{channel}", expect, json={"revision": revision})


def roll_back(site, channel="production", expect=200):
    return site.post(f"{P}/channels/{channel}/rollback", expect=expect)


def test_promoting_serves_the_same_bytes_and_leaves_other_channels_alone(site):
    import_file(site, file_of("team", threshold=0.5))
    import_file(site, file_of("team", threshold=0.6), channel="staging")
    assert served(site) == file_of("team", threshold=0.5)

    channel = point(site, "production", 2)

    assert site.get(f"{P}/channels/production") == channel
    assert served(site) == served(site, "staging") == file_of("team", threshold=0.6)
    assert (channel["name"], channel["revision"], channel["rollback_to"]) == ("production", 2, 1)
    assert [each["name"] for each in site.get(f"{P}/channels")["items"]] == ["production", "staging"]


def test_rolling_back_goes_further_each_time_and_never_to_what_was_rolled_back_from(site):
    for threshold in (0.1, 0.2, 0.3):
        import_file(site, file_of("team", threshold=threshold))
    import_file(site, file_of("team", threshold=0.4), channel="staging")
    assert roll_back(site)["revision"] == 2
    import_file(site, file_of("team", threshold=0.5))

    assert [roll_back(site)["revision"] for _ in range(2)] == [2, 1]
    assert served(site) == file_of("team", threshold=0.1)
    assert "no earlier revision" in roll_back(site, expect=409)["detail"]
    actions = [move["action"] for move in site.get(f"{P}/channels/production/moves", limit=3)["items"]]
    assert actions == ["rollback", "rollback", "import"]


def test_a_move_that_drops_a_gate_goes_through_and_says_so(site):
    import_file(site, file_of("team"))
    import_file(site, file_of("team", "mood"))

    preview = site.get(f"{P}/thresholds/1/preview")
    channel = point(site, "production", 1)

    assert "drops the gate mood" in channel["warnings"][0]
    assert channel["warnings"] == preview["hazards"]
    assert served(site) == file_of("team")


def test_a_channel_moves_only_for_an_editor_and_to_a_revision_of_its_own_project(site):
    import_file(site, file_of("team"))
    for _ in range(2):
        import_file(site, file_of("mood"), slug="other")

    point(site, "production", 2, 404)
    point(site, "No Good", 1, 422)
    assert site.client("viewer").put(f"/api/v1{P}/channels/staging", json={"revision": 1}).status_code == 403
    assert site.get(f"{P}/channels")["total"] == 1
    assert served(site) == file_of("team")


def test_a_removed_channel_serves_nothing_and_leaves_no_past_to_its_namesake(site):
    for channel in ("canary", "canary", "production"):
        import_file(site, file_of("team"), channel=channel)
    served(site, "canary")
    site.record_fetches()

    site.call("DELETE", f"{P}/channels/canary", 204)
    site.call("DELETE", f"{P}/channels/production", 409)

    assert site.http.get(FILE, params={"channel": "canary"}).status_code == 404
    again = point(site, "canary", 3)
    assert (again["rollback_to"], again["last_fetch"]) == (None, None)


def moves(site, channel):
    return [(move["action"], move["revision"]) for move in site.get(f"{P}/channels/{channel}/moves")["items"]][::-1]


def test_a_rollback_follows_what_the_channel_served_and_not_the_numbers(site):
    for channel in ("production", "staging", "production"):
        import_file(site, file_of("team"), channel=channel)

    assert point(site, "production", 2)["rollback_to"] == 3
    assert [roll_back(site)["revision"] for _ in range(2)] == [3, 1]
    assert moves(site, "production") == [("import", 1), ("import", 3), ("promote", 2), ("rollback", 3), ("rollback", 1)]


def test_removing_a_channel_is_in_its_history(site):
    import_file(site, file_of("team"), channel="canary")

    site.call("DELETE", f"{P}/channels/canary", 204)

    assert moves(site, "canary") == [("import", 1), ("remove", 1)]
    assert site.http.get(f"/api/v1{P}/channels/never/moves").status_code == 404


def test_every_move_can_insist_on_what_the_channel_serves_and_is_told_what_changed(site):
    for threshold in (0.1, 0.2, 0.3):
        import_file(site, file_of("team", threshold=threshold), channel="staging")
    stale, path = {"replaces": 2}, f"{P}/channels/staging"

    refusals = [
        site.call("PUT", path, 409, json={"revision": 1} | stale),
        site.post(f"{path}/rollback", stale, 409),
        site.call("DELETE", path, 409, params=stale),
        import_file(site, file_of("team"), 409, channel="staging", replaces="2"),
        site.publish(ladder(site), expect=409, channel="staging", force=True, **stale),
    ]

    since = ["Revision 3 was imported by admin (token), just now.", "team: 0.20 → 0.30"]
    assert [refusal["reasons"] for refusal in refusals] == [since] * 5
    assert served(site, "staging") == file_of("team", threshold=0.3)
    assert len(site.call("PUT", path, 409, json={"revision": 1, "replaces": 0})["reasons"]) == 3
    assert site.post(f"{path}/rollback", {"replaces": 3}, 200)["revision"] == 2


def test_the_list_of_channels_keeps_their_histories_apart(site):
    for threshold, channel in (0.1, "production"), (0.2, "staging"), (0.3, "production"), (0.4, "canary"):
        import_file(site, file_of("team", threshold=threshold), channel=channel)
    point(site, "staging", 4)

    listed = site.get(f"{P}/channels")["items"]

    assert {each["name"]: each["rollback_to"] for each in listed} == {"production": 1, "canary": None, "staging": 2}

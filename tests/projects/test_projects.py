def test_a_project_is_created_read_and_listed(site):
    created = site.post("/projects", {"slug": "ticket-routing", "name": "Ticket routing"})
    assert site.get("/projects/ticket-routing") == created
    assert site.get("/projects") == {"items": [created], "total": 1}


def test_a_slug_is_taken_once(site):
    site.post("/projects", {"slug": "desk"})
    assert "already" in site.post("/projects", {"slug": "desk"}, expect=409)["detail"]


def test_a_slug_that_cannot_go_in_a_url_is_refused_by_name(site):
    assert site.post("/projects", {"slug": "A/b"}, expect=422)["detail"].startswith("slug: use up to 63")


def test_a_name_with_nul_is_stored_on_both_databases(site):
    site.post("/projects", {"slug": "desk", "name": "a\x00b"})
    assert site.get("/projects/desk")["name"] == "a\ufffdb"


def test_an_unknown_page_is_a_page(site):
    assert "<h1>Not found</h1>" in site.page("/nowhere", expect=404)

from app.kit.access import Anyone, page_router

router = page_router()


@router.get("/healthz")
async def health(_: Anyone) -> dict[str, str]:
    """The process is serving."""
    return {"status": "ok"}

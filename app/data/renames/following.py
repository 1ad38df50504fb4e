from app.data.datasets.renamed_options import follow_renames, require_same_options

__all__ = ["follow_renames", "require_same_options"]

"""Work that spans the other areas: exports, deletion, erasure, and the sample project."""

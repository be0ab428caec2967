"""The chapter's claims, each tried by computation."""
